"""Starts the command line."""

from seatrial.util import signals


def main() -> None:
    signals.put_off()
    from seatrial import cli

    cli.main()


if __name__ == "__main__":
    main()
