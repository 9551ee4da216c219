package datadir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/scrapehook/scrapehook/internal/local/emulator"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
	"github.com/scrapehook/scrapehook/pkg/thunderbit/thunderbittest"
)

type (
	item = map[string]json.RawMessage

	object struct {
		Header http.Header
		Body   []byte
	}
	// Queue and Secret are logical ids.
	message struct{ Queue, Body string }
	value   struct{ Secret, Text string }

	job struct {
		Type   thunderbit.JobType
		URLs   []string
		Schema json.RawMessage `json:",omitempty"`
	}
)

// call has the fields of the requests and replies that matter here.
type call struct {
	TableName, QueueURL, SecretID, SecretString string
	ID, MessageID, MessageBody, ReceiptHandle   string
	Item                                        item
	Entries, Successful, Messages               []call
}

// RoundTrip passes a call to the emulator, and keeps what it changes in the stack's own resources.
func (d *Dir) RoundTrip(r *http.Request) (*http.Response, error) {
	operation := emulator.Operation(r)
	if emulator.Service(r) == "s3" && !r.URL.Query().Has("tagging") && !r.URL.Query().Has("uploadId") {
		operation = r.Method
	}
	if !slices.Contains([]string{"PutItem", "PutSecretValue", "SendMessage", "SendMessageBatch", "ReceiveMessage", "DeleteMessage", http.MethodPut, http.MethodDelete}, operation) {
		return d.next.RoundTrip(r)
	}
	r = r.Clone(context.WithoutCancel(r.Context())) // a change that is made must also be kept
	request, err := emulator.Peek(&r.Body)
	if err != nil {
		return nil, err
	}
	if operation != "ReceiveMessage" { // which may wait, and changes nothing on disk
		d.mu.Lock()
		defer d.mu.Unlock()
	}
	resp, err := d.next.RoundTrip(r)
	if err != nil || resp.StatusCode/100 != 2 || d.template == nil {
		return resp, err
	}
	reply, err := emulator.Peek(&resp.Body)
	if err == nil {
		err = d.keep(operation, r, request, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("keep data: %w", err)
	}
	return resp, nil
}

func (d *Dir) keep(operation string, r *http.Request, request, reply []byte) (err error) {
	ours := strings.HasPrefix(r.URL.Path, "/"+d.template.Values["Bucket"]+"/")
	switch {
	case operation == http.MethodPut && ours:
		return d.put(objects, r.URL.Path, object{r.Header, request})
	case operation == http.MethodDelete && ours:
		return d.put(objects, r.URL.Path, nil)
	}
	var in, out call
	if json.Unmarshal(request, &in) != nil || json.Unmarshal(reply, &out) != nil && len(reply) > 0 {
		return nil //nolint:nilerr // it is for a bucket of the user's
	}
	switch id := d.logicalID(in.TableName + in.QueueURL + in.SecretID); {
	case id == "":
	case operation == "PutItem":
		return d.put(items, string(in.Item["pk"])+string(in.Item["sk"]), in.Item)
	case operation == "PutSecretValue":
		return d.put(values, "", value{id, in.SecretString})
	case operation == "SendMessage":
		return d.put(messages, out.MessageID, message{id, in.MessageBody})
	case operation == "SendMessageBatch":
		for _, sent := range out.Successful {
			i := slices.IndexFunc(in.Entries, func(entry call) bool { return entry.ID == sent.ID })
			err = errors.Join(err, d.put(messages, sent.MessageID, message{id, in.Entries[i].MessageBody}))
		}
	case operation == "ReceiveMessage":
		for _, m := range out.Messages {
			d.receipts.Store(m.ReceiptHandle, m.MessageID)
		}
	case operation == "DeleteMessage":
		if messageID, ok := d.receipts.LoadAndDelete(in.ReceiptHandle); ok {
			return d.put(messages, messageID.(string), nil)
		}
	}
	return err
}

func (d *Dir) logicalID(physical string) string {
	for id, value := range d.template.Values {
		if value == physical {
			return id
		}
	}
	return ""
}

// KeepJob keeps a job of the simulator's, which is finished when it is restored.
func (d *Dir) KeepJob(j thunderbittest.Job) {
	_ = d.put(jobs, j.ID, job{j.Type, j.URLs, j.Schema}) // if this fails, so does the write that records the job
}
