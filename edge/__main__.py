from edge import build, cli, evaluate, restore, train


def main() -> None:
    commands = (module.command for module in (build, restore, evaluate, train))
    cli.run(*commands, summary="Image restoration for phones.")


if __name__ == "__main__":
    main()
