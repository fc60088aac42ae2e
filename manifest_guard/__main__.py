from manifest_guard.cli import main

main()
