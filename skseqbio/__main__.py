"""``python -m skseqbio``."""

from skseqbio.cli import main

if __name__ == "__main__":
    main(prog_name="skseqbio")
