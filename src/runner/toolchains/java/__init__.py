"""Java and the other JVM languages, built by Maven or Gradle."""
