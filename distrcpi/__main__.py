from distrcpi.cli import main

main()
