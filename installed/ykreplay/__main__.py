from ykreplay.cli.main import main

main()
