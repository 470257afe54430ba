"""Write 80 shaken cells of a copper and gold alloy, with the energies and forces of ASE's EMT, to the file named."""

import random
import sys

from ase.build import bulk  # type: ignore[import-not-found]
from ase.calculators.emt import EMT  # type: ignore[import-not-found]
from ase.io import write  # type: ignore[import-not-found]


def main() -> None:
    random.seed(0)
    frames = []
    for seed in range(80):
        atoms = bulk("Cu", "fcc", a=3.8).repeat(2)
        atoms.symbols = random.choices(["Cu", "Au"], k=len(atoms))
        atoms.rattle(0.1, seed=seed)
        atoms.calc = EMT()
        atoms.get_forces()  # the calculator keeps them, with the energy
        frames.append(atoms)
    write(sys.argv[1], frames, format="extxyz")


if __name__ == "__main__":
    main()
