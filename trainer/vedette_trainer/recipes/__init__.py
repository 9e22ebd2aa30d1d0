"""Three published methods, runnable as their authors describe them, so that their figures can be checked."""
