from omistrata.cli.commands import main

main()
