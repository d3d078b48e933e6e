"""What every other package uses: errors, files, kinds of flag, and the settings of a reader."""
