package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/internal/tool/submit"
	"github.com/scrapehook/scrapehook/internal/tool/words"
)

// waitCheckAfter is the first poll under --wait, where someone is watching.
const waitCheckAfter = 15 * time.Second

type submitFlags struct {
	inputFlags
	out            output
	run, resumeDir string
	checkAfter     time.Duration
	wait           bool
}

func (a *app) submit() *cobra.Command {
	var f submitFlags
	cmd := &cobra.Command{
		Use:   "submit {distill | extract} {FILE | - | URL}...",
		Short: "Send URLs to Thunderbit from this machine, and track the jobs",
		Long: `Send URLs to Thunderbit in batches, with this stack's webhook address and secret, and track each job.
A file is a plain list, a CSV, a workbook or a sitemap. This spends credits: see --dry-run first.
It works from this machine. For one table with a row for each of yours, use scrapehook run start.`,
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
	f.inputFlags.addTo(cmd)
	f.out.addTo(cmd)
	flags.StringVar(&f.run, "run", "", "the `label` of these jobs (default one made from the time)")
	flags.BoolVar(&f.wait, "wait", false, "show progress, then write the results")
	flags.DurationVar(&f.checkAfter, "check-after", queue.DefaultCheckAfter, "how long to wait for a webhook before polling; 15s with --wait")
	flags.StringVar(&f.resumeDir, "resume-dir", ".", "the `folder` where a submission keeps its place")
	return cmd
}

func (a *app) runSubmit(ctx context.Context, kind string, names []string, f submitFlags) error {
	if err := errors.Join(ledger.CheckRun(f.run), f.out.check()); err != nil {
		return err
	}
	batch, err := a.readBatch(ctx, kind, f.inputFlags)
	if err != nil {
		return err
	}
	name := a.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	journal, err := a.readJournal(ctx, names, filepath.Join(f.resumeDir, "scrapehook-"+name+"-remaining.txt"), f.inputFlags)
	if err != nil {
		return err
	}
	if a.sayPrice(len(journal.Unsent), batch.Type); f.dryRun {
		t := a.table()
		for _, url := range journal.Unsent {
			t.add(map[string]string{"url": url}, url)
		}
		return t.flush()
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
	sub := &submit.Submission{Stack: s, Batch: batch, Run: cmp.Or(f.run, name), CheckAfter: f.checkAfter, Journal: journal, Say: a.say, Sleep: a.sleep}
	resume := []string{"submit", shortType(batch.Type), journal.Path, "--run", sub.Run}
	if f.schema != "" {
		resume = append(resume, "--schema", f.schema)
	}
	for _, name := range slices.Sorted(maps.Keys(batch.Options)) {
		resume = append(resume, "--option", name+"="+string(batch.Options[name]))
	}
	sub.Resume = s.Command(resume...)

	err = sub.Send(ctx)
	if err == nil && f.wait {
		return a.await(ctx, s, sub, f.out)
	}
	if t := a.table("JOB", "URLS", "RUN"); !f.wait {
		for _, job := range sub.Jobs {
			t.add(job, job.JobID, job.URLs, job.Run)
		}
		err = errors.Join(err, t.flush())
	}
	if len(sub.Jobs) > 0 {
		a.say("For the results, run: %s", s.Command("results", "--run", sub.Run))
	}
	return err
}

// readJournal goes on with the journal that was given, or begins one at path with the URLs of all sources, once each.
func (a *app) readJournal(ctx context.Context, names []string, path string, f inputFlags) (*submit.Journal, error) {
	sources, err := a.readSources(ctx, names, f)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(sources, func(s source) bool { return submit.IsJournal(s.name, s.text) }) {
		if len(names) > 1 || names[0] == "-" {
			return nil, errors.New("the file in which a submission keeps its place is updated as it goes: give it alone, by its name")
		}
		return submit.ReadJournal(names[0], sources[0].text)
	}
	rows, err := a.readRows(sources, f)
	if err != nil {
		return nil, err
	}
	var all []string
	for _, row := range rows {
		if row.Problem == nil {
			all = append(all, row.Sent)
		}
	}
	urls := stack.Unique(all)
	if len(urls) < len(all) {
		a.say("Dropped %s.", words.Count(len(all)-len(urls), "repeated URL"))
	}
	return &submit.Journal{Path: path, Unsent: urls}, nil
}
