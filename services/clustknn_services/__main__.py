from clustknn_services.cli.app import main

main()
