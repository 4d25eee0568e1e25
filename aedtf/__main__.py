from aedtf.cli import main

main()
