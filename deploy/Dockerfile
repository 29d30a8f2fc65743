# From the top of the repository: docker build -f deploy/Dockerfile -t ykreplay .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY cli cli
COPY eventstore eventstore
COPY fsm fsm
COPY installed installed
COPY migrations migrations
COPY replay replay
RUN python -m venv /opt/ykreplay && /opt/ykreplay/bin/pip install --no-cache-dir '.[kubernetes,postgresql]'

FROM python:3.13-slim
COPY --from=build /opt/ykreplay /opt/ykreplay
ENV PATH=/opt/ykreplay/bin:$PATH
# Some builders create a WORKDIR as root, and then the database could not be written.
RUN install --directory --owner=65532 --group=65532 --mode=0700 /data
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["ykreplay"]
