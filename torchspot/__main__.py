from torchspot.cli import main

main()
