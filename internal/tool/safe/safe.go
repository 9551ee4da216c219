// Package safe keeps outside text from acting on a terminal, a spreadsheet or a file system.
package safe

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"unicode"
)

// Line spells out control characters, as \u001b.
func Line(text string) string { return spellOut(text, "") }

// Text is Line for text that keeps its tabs and line breaks. It leaves the value of JSON unchanged.
func Text(text string) string { return spellOut(strings.ReplaceAll(text, "\r\n", "\n"), "\t\n") }

func spellOut(text, kept string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		reverses := r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 // the direction of what follows
		if reverses || unicode.IsControl(r) && !strings.ContainsRune(kept, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// A semicolon starts a new cell where that is the local separator.
var formula = regexp.MustCompile(`^([\s\p{Zs}]*[=+\-@＝＋－＠]|\t)|(;)("?[=+\-@])`)

// Cell puts an apostrophe before what a spreadsheet would take for a formula.
func Cell(text string) string { return formula.ReplaceAllString(Text(text), "$2'$1$3") }

var notInName = regexp.MustCompile(`[^a-z0-9_]+`)

// Slug returns up to 60 characters that any file system takes in a name.
func Slug(text string) string {
	slug := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(slug[:min(len(slug), 60)], "-")
}

// Name is a Slug that keeps different texts apart.
func Name(text string) string {
	if slug := Slug(text); slug != text {
		return fmt.Sprintf("%s_%08x", slug, crc32.ChecksumIEEE([]byte(text)))
	}
	return text
}

var plainWord = regexp.MustCompile(`^[\w./:=+-]+$`)

// Word makes a text one word for a shell.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
