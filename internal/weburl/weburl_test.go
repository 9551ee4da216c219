package weburl

import (
	"strings"
	"testing"
)

func TestEncode(t *testing.T) {
	for text, want := range map[string]string{
		"HTTP://Shop.example:8080/a%2Fb?x=1&y=@;,#top":   "HTTP://Shop.example:8080/a%2Fb?x=1&y=@;,#top",
		"https://shop.example/wiki/Café":                 "https://shop.example/wiki/Caf%C3%A9",
		"https://Bücher.example/":                        "https://xn--bcher-kva.example/",
		"https://shop.example/s?a[]=1|2":                 "https://shop.example/s?a%5B%5D=1%7C2",
		"https://shop.example/sale-50%-off":              "https://shop.example/sale-50%25-off",
		"https://shop.example/t?c=Exact Match#a#b":       "https://shop.example/t?c=Exact%20Match#a%23b",
		"https://u:p@[::1]:8/":                           "https://u:p@[::1]:8/",
		"www.beta.example/x":                             "https://www.beta.example/x",
		"https://a.example/gui\u200bde":                  "holds the invisible or control character U+200B",
		"https://a.example https://b.example":            "seems to hold two URLs",
		"https://a.example and more":                     "has no valid host",
		"https://a.example:port/":                        "has no valid host",
		"1.5":                                            "does not start",
		"https://a.example/" + strings.Repeat("é", 1000): "is longer than 4096 bytes once",
	} {
		got, err := Encode(text, true)
		if got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%.60q: got %.60q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzEncode(f *testing.F) {
	f.Add("https://é@bücher.example:1/ %zz?[]#%41#")
	f.Fuzz(func(t *testing.T, text string) {
		if once, err := Encode(text, true); err == nil {
			if twice, err := Encode(once, false); twice != once || strings.ContainsFunc(once, func(r rune) bool { return r <= ' ' || r > '~' }) {
				t.Errorf("%q gave %q, and then %q, %v", text, once, twice, err)
			}
		}
	})
}
