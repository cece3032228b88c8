"""Work that takes several runs: upgrades, bisection and nightly CI."""
