package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/internal/tool/urllist"
	"github.com/scrapehook/scrapehook/internal/tool/words"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// waitCheckAfter is the first poll under --wait, where someone is watching.
const waitCheckAfter = 15 * time.Second

type submitFlags struct {
	urllist.Options
	out                    output
	schema, run, resumeDir string
	checkAfter, timeout    time.Duration
	dryRun, wait, skipBad  bool
}

func (a *app) submit() *cobra.Command {
	var f submitFlags
	cmd := &cobra.Command{
		Use:   "submit {distill | extract} {FILE | - | URL}...",
		Short: "Send URLs to Thunderbit, and track the jobs",
		Long: `Send URLs to Thunderbit in batches, with this stack's webhook address and secret, and track each job.
A file is a plain list, or CSV or TSV as a spreadsheet saves it. This spends credits: see --dry-run first.`,
		Example: `  scrapehook submit distill urls.csv --dry-run
  scrapehook submit distill urls.csv --wait --out pages.jsonl --stack scrapehook
  scrapehook submit extract shops.csv --column Website --schema product.json --run nightly-0426 --stack scrapehook`,
		Args:              takes(2, 0),
		ValidArgsFunction: completeFirst(jobTypes...),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.wait && !cmd.Flags().Changed("check-after") {
				f.checkAfter = waitCheckAfter
			}
			if !f.wait && f.out != (output{}) {
				return errors.New("--out and --format are for the results, which need --wait")
			}
			return a.runSubmit(cmd.Context(), args[0], args[1:], f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.schema, "schema", "", "the `file` with the JSON Schema of the records, for extract")
	flags.StringVar(&f.Column, "column", "", "the column with the URLs: its `heading`, or its number from 1")
	flags.BoolVar(&f.Plain, "plain", false, "take each line for one URL, whatever commas it holds")
	flags.BoolVar(&f.skipBad, "skip-bad", false, "submit the good lines of a file that has bad ones")
	flags.StringVar(&f.run, "run", "", "the `label` of these jobs (default one made from the time)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the URLs and their cost, and submit nothing")
	flags.BoolVar(&f.wait, "wait", false, "show progress, then write the results")
	flags.DurationVar(&f.timeout, "timeout", 0, "how long Thunderbit may take over each page (default its own limit)")
	flags.DurationVar(&f.checkAfter, "check-after", queue.DefaultCheckAfter, "how long to wait for a webhook before polling; 15s with --wait")
	flags.StringVar(&f.resumeDir, "resume-dir", ".", "the `folder` where an interrupted submission leaves the rest of its URLs")
	f.out.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("column", "plain")
	return cmd
}

func (a *app) runSubmit(ctx context.Context, kind string, sources []string, f submitFlags) error {
	jobType, err := parseJobType(kind)
	if err := errors.Join(err, ledger.CheckRun(f.run), f.out.check()); err != nil {
		return err
	}
	batch := thunderbit.Batch{Type: jobType, TimeoutMillis: int(f.timeout.Milliseconds())}
	if batch.Schema, err = a.readSchema(ctx, jobType, f); err != nil {
		return err
	}
	urls, err := a.readURLs(ctx, sources, f)
	if err != nil {
		return err
	}
	batches := slices.Collect(slices.Chunk(urls, jobType.MaxURLs()))
	a.say("%s in %s, for %s.", words.Count(len(urls), "URL"), words.Count(len(batches), "batch"), words.Count(len(urls)*jobType.CreditsPerURL(), "credit"))
	if f.dryRun {
		_, err := fmt.Fprintln(a.Stdout, safe.Text(strings.Join(urls, "\n")))
		return err
	}

	s, err := a.openToChange(ctx)
	if err != nil {
		return err
	}
	if f.wait {
		if err := s.CheckReadable(ctx); err != nil {
			return fmt.Errorf("--wait could not read the results, so nothing was submitted: %w", err)
		}
	}
	sub, err := a.newSubmission(ctx, s, batch, f)
	if err != nil {
		return err
	}
	err = sub.send(ctx, batches)
	if err == nil && f.wait {
		return a.await(ctx, s, sub, f.out)
	}
	if !f.wait {
		err = errors.Join(err, sub.print())
	}
	if len(sub.jobs) > 0 {
		a.say("For the results, run: scrapehook results --run %s %s", sub.run, s.Flags)
	}
	return err
}

func (a *app) readSchema(ctx context.Context, t thunderbit.JobType, f submitFlags) (json.RawMessage, error) {
	switch {
	case f.schema == "" && t == thunderbit.Extract && !f.dryRun:
		return nil, errors.New("extract needs --schema, a file with the JSON Schema of the records")
	case f.schema == "":
		return nil, nil
	case t != thunderbit.Extract:
		return nil, errors.New("--schema is for extract")
	}
	text, err := a.readText(ctx, f.schema)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	err = json.Unmarshal(text, &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s, line %d: %w", f.schema, 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s must hold a JSON object with the schema", f.schema)
	}
	return text, nil
}

// readURLs gathers the URLs of all sources, once each.
func (a *app) readURLs(ctx context.Context, sources []string, f submitFlags) ([]string, error) {
	var all, bad []string
	for _, source := range sources {
		if strings.Contains(source, "://") {
			if err := urllist.Check(source); err != nil {
				bad = append(bad, fmt.Sprintf("%q %v", source, err))
			} else {
				all = append(all, source)
			}
			continue
		}
		text, err := a.readText(ctx, source)
		if errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("%s is neither a file nor a URL that starts with http:// or https://", source)
		} else if err != nil {
			return nil, err
		}
		if source == "-" {
			source = "stdin"
		}
		list, err := urllist.Read(string(text), f.Options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		a.sayFew(source+": ", list.Notes)
		for _, line := range list.Bad {
			bad = append(bad, source+", "+line)
		}
		all = append(all, list.URLs...)
	}

	urls := stack.Unique(all)
	a.sayFew("", bad)
	switch {
	case len(bad) > 0 && !f.skipBad:
		return nil, fmt.Errorf("%s, so nothing was submitted: mend the list, or pass --skip-bad", words.Count(len(bad), "bad line"))
	case len(urls) == 0:
		return nil, errors.New("there are no URLs to submit")
	case len(urls) < len(all):
		a.say("Dropped %s.", words.Count(len(all)-len(urls), "repeated URL"))
	}
	return urls, nil
}

func (a *app) sayFew(prefix string, lines []string) {
	const few = 20
	for _, line := range lines[:min(len(lines), few)] {
		a.say("%s%s", prefix, line)
	}
	if len(lines) > few {
		a.say("%sand %d more.", prefix, len(lines)-few)
	}
}
