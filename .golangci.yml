version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, forbidigo, gocritic, intrange, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    forbidigo:
      forbid:
        - pattern: ^lambda\.NewHandler
          msg: Its Invoke returns a buffer that the next call overwrites, and the local stack makes calls at once. Write Invoke yourself.
    misspell: {ignore-rules: [cancelled]}
    modernize: {disable: [stringsbuilder]}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    rules:
      - {linters: [errcheck], source: 'defer .*\.Close\(\)'} # only ever of something that was read
