// Package scrapehook holds the stack's template, since Go embeds nothing from above a package.
// The packages to import are under pkg/.
package scrapehook

import _ "embed"

// Template is template.yaml.
//
//go:embed template.yaml
var Template string
