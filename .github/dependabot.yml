version: 2
updates:
  - package-ecosystem: gomod
    directory: /
    schedule: {interval: weekly}
    groups:
      aws: {patterns: ["github.com/aws/*"]}
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
