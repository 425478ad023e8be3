from quadwalk.cli import main

main()
