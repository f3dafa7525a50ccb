from omistrata.cli import main

main()
