from admitd.cli.main import main

main(prog_name="admitd")
