package console

import (
	"strings"
	"testing"
)

func TestASmallTextNeverBecomesAHugePage(t *testing.T) {
	for name, text := range map[string]string{
		"a wide table of short rows": strings.Repeat("|a", 1000) + "\n" + strings.Repeat("|-", 1000) + "\n" + strings.Repeat("x\n", 1000),
		"a long link, used often":    "[a]: https://example.com/" + strings.Repeat("x", 8000) + "\n\n" + strings.Repeat("[a] ", 2000),
	} {
		if page := renderMarkdown(text, ""); len(page) > 2*len(text) || !strings.HasPrefix(string(page), "<pre>") {
			t.Errorf("%s: %d bytes became %d", name, len(text), len(page))
		}
	}
	if page := renderMarkdown("a|b\n-|-\n"+strings.Repeat("1|2\n", 4000), ""); !strings.Contains(string(page), "<td>2</td>") {
		t.Error("an ordinary table is not drawn")
	}
}

func TestThePreviewChangesNoContent(t *testing.T) {
	for text, want := range map[string]string{
		"5~10 kg and 20~30 cm":                "<p>5~10 kg and 20~30 cm</p>",
		`[a](https://w.example/Go_\(x\))`:     `href="https://w.example/Go_(x)"`,
		"[a](https://w.example/?a=1&amp;b=2)": `href="https://w.example/?a=1&amp;b=2"`,
		"[a](../up?x=1)":                      `href="https://shop.example/up?x=1"`,
		"[write](mailto:a@shop.example)":      `write <span class="quiet">(mailto:a@shop.example)</span>`,
	} {
		if got := renderMarkdown(text, "https://shop.example/a/b"); !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
