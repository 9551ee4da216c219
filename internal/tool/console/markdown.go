package console

import (
	"html/template"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"

	"github.com/scrapehook/scrapehook/internal/weburl"
)

// markdown has no parser for HTML, which therefore stays text.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser(), parser.NewAutoLinkParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough),
	goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(harmless{}, 0))),
)

func without(parsers []util.PrioritizedValue, unwanted ...any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return slices.Contains(unwanted, p.Value) })
}

// Short table rows are padded and link references are expanded, so a small text can ask for a huge page.
const maxCells, maxRenderedBytes = 50_000, 512 << 10

// renderMarkdown shows the source of a text that would grow past those limits.
func renderMarkdown(text string) template.HTML {
	lines, columns := 0, 0
	for line := range strings.Lines(text) {
		lines, columns = lines+1, max(columns, strings.Count(line, "|"))
	}
	var out strings.Builder
	if lines*columns > maxCells || markdown.Convert([]byte(text), &out) != nil || out.Len() > maxRenderedBytes {
		return template.HTML("<pre>" + template.HTMLEscapeString(text) + "</pre>")
	}
	return template.HTML(out.String()) // every tag in it is goldmark's own
}

// harmless shows an image as its description, and links only to the web.
type harmless struct{}

func (harmless) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindImage, between(func(ast.Node) (string, string) { return `<span class="image">[image: `, "]</span>" }))
	r.Register(ast.KindLink, between(func(n ast.Node) (string, string) {
		address := string(n.(*ast.Link).Destination)
		if !weburl.Is(address) {
			return "", ""
		}
		return `<a rel="noreferrer" target="_blank" href="` + template.HTMLEscapeString(address) + `">`, "</a>"
	}))
}

// between renders a node's children between two tags.
func between(tags func(ast.Node) (start, end string)) renderer.NodeRendererFunc {
	return func(w util.BufWriter, _ []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		start, end := tags(n)
		if entering {
			end = start
		}
		_, err := w.WriteString(end)
		return ast.WalkContinue, err
	}
}
