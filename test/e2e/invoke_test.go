package e2e

import (
	"encoding/json"
	"testing"

	"github.com/scrapehook/scrapehook/internal/local/devstack"
)

// The local stack invokes one instance from many goroutines, and each must get its own reply.
func TestAReplyBelongsToItsCaller(t *testing.T) {
	t.Parallel()
	w := setup(t, options{})
	forged := must(json.Marshal(w.request(tb, []byte("{}"), "another secret", "")))
	for id, event := range map[string][]byte{
		devstack.Worker:      []byte(`{"Records":[]}`),
		devstack.Sweeper:     []byte(`{}`),
		w.Receivers[tb.Name]: forged,
	} {
		invoke := func() []byte { return must(lambdaFunction{w, id}.Invoke(w.ctx, event)) }
		for range 10 { // a pool does not always hand back the same buffer
			first := invoke()
			clear(first)
			invoke()
			equal(t, id+"'s reply, wiped before the next call", string(first), string(make([]byte, len(first))))
		}
	}
}

func TestTheWorkerFailsAnEventThatItCannotRead(t *testing.T) {
	t.Parallel()
	w := setup(t, options{})
	if out, err := (lambdaFunction{w, devstack.Worker}).Invoke(w.ctx, []byte(`{"Records":5}`)); err == nil {
		t.Errorf("the worker answered %s, which would delete the batch", out)
	}
}
