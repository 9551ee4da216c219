package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/scrapehook/scrapehook/internal/local/devstack"
	"github.com/scrapehook/scrapehook/pkg/thunderbit/thunderbittest"
)

func urls(from, to int) (text string) {
	for i := from; i < to; i++ {
		text += fmt.Sprintf("https://example.com/%d\n", i)
	}
	return text
}

func TestAThousandURLsGiveAThousandRows(t *testing.T) {
	for name, drop := range map[string]bool{"with webhooks": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			u := setup(t, devstack.Config{Simulator: thunderbittest.Config{DropWebhooks: drop}})
			u.save("urls.csv", "url\n"+urls(0, 1000)+urls(0, 3))
			wait := map[bool]string{false: "1h", true: "0s"}[drop]
			out := u.ok("submit distill $DIR/urls.csv --wait --run big --check-after "+wait).lines(1000).
				says("Using stack scrapehook-local in account 000000000000", "Dropped 3 repeated URLs", "1000 URLs in 10 batches, for 1000 credits", "10 of 10 jobs done")
			var got string
			for _, match := range regexp.MustCompile(`"run":"big".*"url":"(.*?)","ok":true`).FindAllStringSubmatch(out.stdout, -1) {
				got += match[1] + "\n"
			}
			equal(t, "the rows' URLs", got, urls(0, 1000))
			equal(t, "recovered", u.Event().Recovered, drop)
			equal(t, "credits", u.Simulator.Stats().Credits, 1000)
			equal(t, "files left behind", u.read("scrapehook-*"), "")
			u.ok("results --run big").lines(1000)
		})
	}
}

func TestADryRunNeedsNoStack(t *testing.T) {
	t.Parallel()
	const sheet = "\ufeffApril;\r\n;\r\nName;URL\r\n\"Café; bar\";https://example.com/0\r\nShop;https://example.com/1\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(sheet)
	u := offline(t)
	for _, u.stdin = range []string{sheet, utf16} {
		equal(t, "stdout", u.ok("submit extract - https://example.com/2 --dry-run").says("3 URLs in 1 batch, for 60 credits").stdout, urls(0, 3))
	}
}

func TestBadLinesCostNothing(t *testing.T) {
	u := setup(t, devstack.Config{})
	u.stdin = urls(0, 2) + "example.com/\x1b[2J\n"
	u.fails("submit distill -").says("stdin, line 3", "nothing was submitted")
	u.save("schema.json", "{\n\"type\": 'object'}")
	u.fails("submit extract https://example.com --schema $DIR/schema.json").says("schema.json, line 2")
	equal(t, "requests", u.Simulator.Stats().Requests, 0)
	u.ok("submit distill - --skip-bad --json").prints(`"urls":2`).lines(1)
}

func TestExtractToCSVAndTheFailedAgain(t *testing.T) {
	u := setup(t, devstack.Config{})
	u.save("schema.json", "\ufeff"+`{"type":"object","properties":{"name":{"type":"string"}}}`)
	u.stdin = "url\nhttps://gone.invalid/a,b\n" + urls(0, 60)
	u.ok("submit extract - --schema $DIR/schema.json --run shop --wait --out $DIR/out.csv").says("2 batches", "1 URL failed").lines(0)
	contains(t, u.read("out.csv"), "\ufeffjobId,index,url,ok,error.code,error.message,data.name\n", "Simulated name of https://example.com/59", "SCRAPE_FAILED")

	u.ok("results --run shop --format markdown --out $DIR/pages").says("60 files")
	u.stdin = u.ok("results --run shop --failed").stdout
	equal(t, "again", u.ok("submit distill - --dry-run").stdout, "https://gone.invalid/a,b\n")
}

// secondBatchMeets returns a user whose second submission, once, goes to trouble and not to the simulator.
func secondBatchMeets(t *testing.T, trouble func(*user, http.ResponseWriter, *http.Request, http.Handler)) (*user, *thunderbittest.Simulator) {
	sim := thunderbittest.New(thunderbittest.Config{})
	var posts atomic.Int32
	var current atomic.Pointer[user]
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && posts.Add(1) == 2 {
			trouble(current.Load(), w, r, sim)
		} else {
			sim.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(api.Close)
	t.Cleanup(sim.Close)
	u := setup(t, devstack.Config{ThunderbitURL: api.URL})
	u.stdin = urls(0, 250)
	current.Store(u)
	return u, sim
}

func TestSubmitWaitsOutA429(t *testing.T) {
	u, sim := secondBatchMeets(t, func(_ *user, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "40")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	var waited time.Duration
	u.after = func(d time.Duration) <-chan time.Time { waited += d; return time.After(0) }
	u.ok("submit distill -").lines(4).says("rate limit")
	equal(t, "credits", sim.Stats().Credits, 250)
	equal(t, "wait", waited.Round(20*time.Second), 40*time.Second)
}

func TestAnUnknownOutcomeIsNeverRepeated(t *testing.T) {
	u, sim := secondBatchMeets(t, func(u *user, _ http.ResponseWriter, r *http.Request, sim http.Handler) {
		// Were the tool killed now, this is what it would leave.
		equal(t, "unknown, meanwhile", u.read("*-unknown.txt"), urls(100, 200))
		equal(t, "remaining, meanwhile", u.read("*-remaining.txt"), urls(200, 250))
		sim.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	out := u.fails("submit distill - --run night").lines(2).says("Stopped after 1 batch", "may have started")
	equal(t, "credits", sim.Stats().Credits, 200)
	equal(t, "unknown", u.read("*-unknown.txt"), urls(100, 200))

	resume := regexp.MustCompile(`run: scrapehook (submit .*) --local`).FindStringSubmatch(out.stderr)
	u.ok(resume[1])
	for range 3 {
		u.Await("delivered") // the unknown one too, through its webhook
	}
	u.ok("results --run night").lines(250)
	equal(t, "credits in all", sim.Stats().Credits, 250)
}

func TestARefusedBatchIsAmongTheRemaining(t *testing.T) {
	u, _ := secondBatchMeets(t, func(_ *user, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusPaymentRequired)
	})
	u.fails("submit distill -").says("402", "the other 150 URLs")
	equal(t, "files", u.read("scrapehook-*"), urls(100, 250))
}

func TestAnInterruptionWaitsForTheBatchUnderWay(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	u, sim := secondBatchMeets(t, func(_ *user, w http.ResponseWriter, r *http.Request, sim http.Handler) {
		interrupt()
		sim.ServeHTTP(w, r)
	})
	u.ctx = ctx
	u.fails("submit distill -").lines(3).says("interrupted", "Stopped after 2 batches")
	equal(t, "files", u.read("scrapehook-*"), urls(200, 250))
	equal(t, "credits", sim.Stats().Credits, 200)
}

func TestCancelCollectsWhatThereIs(t *testing.T) {
	u := setup(t, devstack.Config{Simulator: thunderbittest.Config{Manual: true, DropWebhooks: true}})
	u.save("schema.json", `{"type":"object"}`)
	id := strings.Fields(u.ok("submit extract https://example.com --schema $DIR/schema.json").stdout)[3]
	u.Await("tracking")
	u.fails("results " + id).says("it is awaiting")
	u.ok("cancel " + id)
	u.Await("delivered")
	u.ok("results " + id).prints("NOT_FINISHED")
	u.fails("cancel " + id).says("already ended as CANCELLED")
	u.fails("cancel nope").says("JOB_NOT_FOUND")
}
