-- Written by `pytest --rewrite tests/migrations`. An empty line ends a statement.
CREATE TABLE application_rows (
	incident_id BIGINT NOT NULL,
	number BIGINT NOT NULL,
	application TEXT,
	queue TEXT,
	user_name TEXT,
	state TEXT,
	ending TEXT,
	added_ms BIGINT,
	running_ms BIGINT,
	timed_out_ms BIGINT,
	ended_ms BIGINT,
	PRIMARY KEY (incident_id, number)
)
 WITHOUT ROWID

CREATE TABLE batches (
	id INTEGER NOT NULL,
	incident_id BIGINT NOT NULL,
	source_id BIGINT NOT NULL,
	block_id BIGINT NOT NULL,
	first_event_id BIGINT NOT NULL,
	events BIGINT NOT NULL,
	earliest_ns BIGINT NOT NULL,
	latest_ns BIGINT NOT NULL,
	opens_track BOOLEAN NOT NULL,
	kinds TEXT NOT NULL,
	chain BLOB NOT NULL, reading BIGINT DEFAULT '1' NOT NULL,
	PRIMARY KEY (id)
)

CREATE TABLE blocks (
	id INTEGER NOT NULL,
	incident_id BIGINT NOT NULL,
	source_id BIGINT NOT NULL,
	first_line BIGINT NOT NULL,
	lines BIGINT NOT NULL,
	digest BLOB NOT NULL,
	text BLOB NOT NULL,
	PRIMARY KEY (id)
)

CREATE TABLE details (
	id INTEGER NOT NULL,
	incident_id BIGINT NOT NULL,
	kind TEXT NOT NULL,
	json TEXT NOT NULL,
	PRIMARY KEY (id)
)

CREATE TABLE event_rows (
	id INTEGER NOT NULL,
	batch_id BIGINT NOT NULL,
	time_ns BIGINT NOT NULL,
	line BIGINT NOT NULL,
	detail_id BIGINT NOT NULL,
	pod_id BIGINT NOT NULL,
	application_id BIGINT NOT NULL,
	node_id BIGINT NOT NULL,
	alias_id BIGINT NOT NULL,
	peer_id BIGINT NOT NULL,
	PRIMARY KEY (id)
)

CREATE TABLE finding_rows (
	incident_id BIGINT NOT NULL,
	number BIGINT NOT NULL,
	rule TEXT NOT NULL,
	severity TEXT NOT NULL,
	summary TEXT NOT NULL,
	subjects TEXT NOT NULL,
	known_issues TEXT NOT NULL,
	first_source TEXT NOT NULL,
	first_seq BIGINT NOT NULL,
	first_time TEXT,
	PRIMARY KEY (incident_id, number)
)

CREATE TABLE history_chunks (
	incident_id BIGINT NOT NULL,
	"key" TEXT NOT NULL,
	after_seq BIGINT NOT NULL,
	seq BIGINT NOT NULL,
	parts BLOB NOT NULL,
	seal BLOB NOT NULL,
	PRIMARY KEY (incident_id, "key")
)

CREATE TABLE incidents (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	created_ns BIGINT NOT NULL,
	updated_ns BIGINT NOT NULL,
	head BLOB NOT NULL,
	removing BOOLEAN NOT NULL, seal BLOB DEFAULT (x'') NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT incidents_name UNIQUE (name)
)

CREATE TABLE mentions (
	name_id BIGINT NOT NULL,
	batch_id BIGINT NOT NULL,
	PRIMARY KEY (name_id, batch_id)
)
 WITHOUT ROWID

CREATE TABLE names (
	id INTEGER NOT NULL,
	incident_id BIGINT NOT NULL,
	prefix TEXT NOT NULL,
	name TEXT NOT NULL,
	PRIMARY KEY (id)
)

CREATE TABLE node_rows (
	incident_id BIGINT NOT NULL,
	number BIGINT NOT NULL,
	node TEXT,
	state TEXT,
	vcore BIGINT,
	memory BIGINT,
	occupied_vcore BIGINT,
	occupied_memory BIGINT,
	added_ms BIGINT,
	removed_ms BIGINT,
	PRIMARY KEY (incident_id, number)
)
 WITHOUT ROWID

CREATE TABLE pod_rows (
	incident_id BIGINT NOT NULL,
	number BIGINT NOT NULL,
	uid TEXT,
	name TEXT,
	application TEXT,
	queue TEXT,
	user_name TEXT,
	node TEXT,
	ending TEXT,
	priority BIGINT,
	vcore BIGINT,
	memory BIGINT,
	added_ms BIGINT,
	asked_ms BIGINT,
	placed_ms BIGINT,
	bound_ms BIGINT,
	ended_ms BIGINT,
	released_ms BIGINT,
	wait_ns BIGINT,
	placeholder BOOLEAN, charged_ms BIGINT, credited_ms BIGINT, waits TEXT,
	PRIMARY KEY (incident_id, number)
)
 WITHOUT ROWID

CREATE TABLE queue_rows (
	incident_id BIGINT NOT NULL,
	number BIGINT NOT NULL,
	queue TEXT,
	parent TEXT,
	sort_policy TEXT,
	max_vcore BIGINT,
	max_memory BIGINT,
	guaranteed_vcore BIGINT,
	guaranteed_memory BIGINT,
	max_applications BIGINT,
	shown_ms BIGINT,
	end_ms BIGINT,
	PRIMARY KEY (incident_id, number)
)
 WITHOUT ROWID

CREATE TABLE recorders (
	name TEXT NOT NULL,
	state TEXT NOT NULL,
	seal BLOB NOT NULL,
	PRIMARY KEY (name)
)

CREATE TABLE snapshots (
	incident_id BIGINT NOT NULL,
	"key" TEXT NOT NULL,
	seq BIGINT NOT NULL,
	time_ns BIGINT NOT NULL,
	state BLOB NOT NULL,
	checks BLOB NOT NULL, seal BLOB DEFAULT (x'') NOT NULL,
	PRIMARY KEY (incident_id, "key")
)

CREATE TABLE sources (
	id INTEGER NOT NULL,
	incident_id BIGINT NOT NULL,
	name TEXT NOT NULL,
	kind TEXT NOT NULL,
	tally TEXT NOT NULL,
	checksum TEXT,
	cursor TEXT, reader TEXT DEFAULT '' NOT NULL, release TEXT, outline BLOB DEFAULT (x'') NOT NULL, seal BLOB DEFAULT (x'') NOT NULL,
	PRIMARY KEY (id)
)

CREATE TABLE timelines (
	incident_id BIGINT NOT NULL,
	version TEXT NOT NULL,
	head BLOB NOT NULL,
	ranges BLOB NOT NULL,
	conclusions BLOB NOT NULL, rows_digest BLOB DEFAULT (x'') NOT NULL, seal BLOB DEFAULT (x'') NOT NULL,
	PRIMARY KEY (incident_id)
)

CREATE TABLE ykreplay_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT ykreplay_version_pkc PRIMARY KEY (version_num)
)

CREATE INDEX batches_by_block ON batches (block_id, reading)

CREATE INDEX batches_by_incident ON batches (incident_id)

CREATE INDEX batches_by_time ON batches (incident_id, latest_ns)

CREATE TRIGGER batches_no_delete BEFORE DELETE ON batches WHEN NOT EXISTS (SELECT 1 FROM incidents WHERE removing) BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER batches_no_update BEFORE UPDATE ON batches BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE INDEX blocks_by_digest ON blocks (incident_id, digest)

CREATE INDEX blocks_by_line ON blocks (source_id, first_line)

CREATE TRIGGER blocks_no_delete BEFORE DELETE ON blocks WHEN NOT EXISTS (SELECT 1 FROM incidents WHERE removing) BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER blocks_no_update BEFORE UPDATE ON blocks BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER details_no_delete BEFORE DELETE ON details WHEN NOT EXISTS (SELECT 1 FROM incidents WHERE removing) BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER details_no_update BEFORE UPDATE ON details BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER event_rows_no_delete BEFORE DELETE ON event_rows WHEN NOT EXISTS (SELECT 1 FROM incidents WHERE removing) BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER event_rows_no_update BEFORE UPDATE ON event_rows BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE INDEX names_by_name ON names (name)

CREATE TRIGGER names_no_delete BEFORE DELETE ON names WHEN NOT EXISTS (SELECT 1 FROM incidents WHERE removing) BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE TRIGGER names_no_update BEFORE UPDATE ON names BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END

CREATE VIEW all_events AS
        SELECT i.name AS incident, e.id, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(e.time_ns, 0) / 1000000 / 1000.0, 'unixepoch') AS time, e.time_ns, d.kind,
               pod.prefix || pod.name AS pod, application.prefix || application.name AS application, node.prefix || node.name AS node, alias.prefix || alias.name AS alias, peer.prefix || peer.name AS peer,
               s.name AS file, e.line, s.kind AS evidence, d.json AS detail, b.reading,
               b.id IN (SELECT old.id FROM batches old JOIN batches later
                        ON later.block_id = old.block_id AND later.reading > old.reading) AS superseded
        FROM event_rows e
        JOIN details d ON d.id = e.detail_id
        JOIN batches b ON b.id = e.batch_id
        JOIN sources s ON s.id = b.source_id
        JOIN incidents i ON i.id = b.incident_id
        LEFT JOIN names pod ON pod.id = e.pod_id LEFT JOIN names application ON application.id = e.application_id LEFT JOIN names node ON node.id = e.node_id LEFT JOIN names alias ON alias.id = e.alias_id LEFT JOIN names peer ON peer.id = e.peer_id

CREATE VIEW allocations AS SELECT i.name AS incident, uid, application, node, vcore, memory, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(placed_ms, 0) / 1000.0, 'unixepoch') AS placed, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(released_ms, 0) / 1000.0, 'unixepoch') AS released, queue, user_name AS "user", substr(r.name, 1, nullif(instr(r.name, '/'), 0) - 1) AS namespace, placeholder, priority, ending FROM pod_rows r JOIN incidents i ON i.id = r.incident_id WHERE placed_ms IS NOT NULL

CREATE VIEW applications AS SELECT i.name AS incident, application, queue, user_name AS "user", state, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(added_ms, 0) / 1000.0, 'unixepoch') AS added, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(running_ms, 0) / 1000.0, 'unixepoch') AS running, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(timed_out_ms, 0) / 1000.0, 'unixepoch') AS timed_out, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(ended_ms, 0) / 1000.0, 'unixepoch') AS ended, ending FROM application_rows r JOIN incidents i ON i.id = r.incident_id

CREATE VIEW events AS
        SELECT incident, id, time, time_ns, kind, pod, application, node, alias, peer, file, line, evidence, detail
        FROM all_events WHERE NOT superseded

CREATE VIEW findings AS SELECT i.name AS incident, number, severity, rule, summary, subjects, known_issues, first_seq, first_time, first_source FROM finding_rows r JOIN incidents i ON i.id = r.incident_id

CREATE VIEW nodes AS SELECT i.name AS incident, node, state, vcore, memory, occupied_vcore, occupied_memory, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(added_ms, 0) / 1000.0, 'unixepoch') AS added, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(removed_ms, 0) / 1000.0, 'unixepoch') AS removed FROM node_rows r JOIN incidents i ON i.id = r.incident_id

CREATE VIEW pods AS SELECT i.name AS incident, uid, r.name, application, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(added_ms, 0) / 1000.0, 'unixepoch') AS added, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(asked_ms, 0) / 1000.0, 'unixepoch') AS asked, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(placed_ms, 0) / 1000.0, 'unixepoch') AS placed, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(bound_ms, 0) / 1000.0, 'unixepoch') AS bound, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(ended_ms, 0) / 1000.0, 'unixepoch') AS ended, wait_ns / 1e9 AS wait_seconds, queue, user_name AS "user", substr(r.name, 1, nullif(instr(r.name, '/'), 0) - 1) AS namespace, placeholder, priority, ending FROM pod_rows r JOIN incidents i ON i.id = r.incident_id

CREATE VIEW queues AS SELECT i.name AS incident, queue, parent, max_vcore, max_memory, guaranteed_vcore, guaranteed_memory, max_applications, sort_policy, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(shown_ms, 0) / 1000.0, 'unixepoch') AS shown FROM queue_rows r JOIN incidents i ON i.id = r.incident_id

CREATE VIEW usage AS SELECT i.name AS incident, queue, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(time_ms, 0) / 1000.0, 'unixepoch') AS time, seconds, pods, vcore, memory FROM (
        SELECT incident_id, queue, time_ms,
               (coalesce(lead(time_ms) OVER so_far,
                         (SELECT end_ms FROM queue_rows q WHERE q.incident_id = changes.incident_id AND q.number = 1))
                - time_ms) / CAST(1000 AS FLOAT) AS seconds,
               CAST(sum(sum(sign)) OVER so_far AS BIGINT) AS pods,
               CAST(sum(sum(sign * coalesce(vcore, 0))) OVER so_far AS BIGINT) AS vcore,
               CAST(sum(sum(sign * coalesce(memory, 0))) OVER so_far AS BIGINT) AS memory
        FROM (SELECT incident_id, queue, charged_ms AS time_ms, 1 AS sign, vcore, memory FROM pod_rows
              UNION ALL
              SELECT incident_id, queue, credited_ms, -1, vcore, memory FROM pod_rows) changes
        WHERE time_ms IS NOT NULL AND queue IS NOT NULL
        GROUP BY incident_id, queue, time_ms
        WINDOW so_far AS (PARTITION BY incident_id, queue ORDER BY time_ms)) r JOIN incidents i ON i.id = r.incident_id

CREATE VIEW waits AS SELECT i.name AS incident, uid, r.name, application, queue, user_name AS "user", substr(r.name, 1, nullif(instr(r.name, '/'), 0) - 1) AS namespace, strftime('%Y-%m-%dT%H:%M:%fZ', nullif(arrived_ms, 0) / 1000.0, 'unixepoch') AS arrived, started, reason, seconds FROM (
        SELECT incident_id, uid, name, application, queue, user_name, coalesce(added_ms, asked_ms) AS arrived_ms,
               wait_ns IS NOT NULL AS started, w.key AS reason, CAST(w.value AS FLOAT) AS seconds
        FROM pod_rows p, json_each(p.waits) w) r JOIN incidents i ON i.id = r.incident_id

INSERT INTO "ykreplay_version" VALUES('0003');
