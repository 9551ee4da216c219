version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, intrange, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell: {ignore-rules: [cancelled]}
    modernize: {disable: [stringsbuilder]}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    rules:
      - {linters: [errcheck], source: 'defer .*\.Close\(\)'} # only ever of something that was read
