"""What the stages of Vedette agree on: features, rows, classes, alerts and the bundle format."""
