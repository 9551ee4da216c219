//go:build unix

package deploy

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
	"github.com/scrapehook/scrapehook/pkg/thunderbit/thunderbittest"
)

// upgrade fills a deployed stack of the released commit through its own tool, and deploys today's tree over it.
func upgrade(old shell, today string) {
	t, ctx, current := old.t, old.t.Context(), old
	current.dir = today
	old.run("echo " + thunderbittest.APIKey + " | scrapehook secret set thunderbit-api-key; echo dummy | scrapehook secret set extentapi-secret")
	add := func(id string, status thunderbit.Status) {
		old.sim.Add(thunderbittest.Job{ID: id, Status: status, Batch: thunderbit.Batch{Type: thunderbit.Distill, URLs: []string{"https://shop.example/" + id}}})
	}
	notify := func(id string) {
		add(id, thunderbit.Completed)
		old.run(fmt.Sprintf("echo '%s' | scrapehook send thunderbit - --run old", old.sim.Notification(id)), "accepted")
	}

	notify("delivered")
	old.await("scrapehook results delivered", `"ok":true`)
	old.run("echo one | scrapehook send extentapi -; scrapehook discard --all; echo two | scrapehook send extentapi -")
	add("awaiting", thunderbit.Processing)
	old.run("scrapehook track distill awaiting --run old")
	old.await("scrapehook show awaiting", result.ParkedStillRunning)

	// With the worker's trigger off, what follows stays in the ledger and the queue.
	trigger := func(on bool) {
		must(lambda.NewFromConfig(old.aws).UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{
			UUID: new(old.resources()["WorkerFunctionMessages"]), Enabled: &on,
		}))
	}
	trigger(false)
	notify("pending")
	notify("working")
	text := func(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
	must(dynamodb.NewFromConfig(old.aws).UpdateItem(ctx, &dynamodb.UpdateItemInput{ // as a worker leaves it that died a lease ago
		TableName: new(old.settings()["TableName"]), Key: map[string]types.AttributeValue{"pk": text("thunderbit#working"), "sk": text("job")},
		UpdateExpression: new("SET #state = :state, attempts = :one"), ExpressionAttributeNames: map[string]string{"#state": "state"},
		ExpressionAttributeValues: map[string]types.AttributeValue{":state": text("working"), ":one": &types.AttributeValueMemberN{Value: "1"}},
	}))
	add("queued", thunderbit.Completed)
	old.run("scrapehook track distill queued --run old; scrapehook send extentapi --run old")
	for _, state := range []string{"awaiting", "pending", "working", "delivered", "parked", "discarded"} {
		old.run("scrapehook list --json --state "+state, `"state":"`+state+`"`)
	}
	old.fails("scrapehook show queued", "no such job")

	const finished = `scrapehook results delivered; scrapehook show delivered --json | grep -o '"timeline".*'
		for state in parked discarded; do scrapehook list --json --state $state; done
		for name in thunderbit-api-key thunderbit-webhook-secret extentapi-secret; do scrapehook secret show $name; done`
	stored, settings, resources := old.run(finished), old.settings(), old.resources()
	current.run("scrapehook list", "awaiting")
	current.fails("scrapehook run start night distill https://shop.example", "upgrade the stack")
	current.run("scrapehook doctor || true", "Upgrade the stack")

	current.run("sam deploy --config-file " + old.dir + "/samconfig.toml --stack-name upgraded --no-confirm-changeset --no-progressbar")
	trigger(true)
	for _, pair := range [][2]map[string]string{{settings, current.settings()}, {resources, current.resources()}} {
		for name, before := range pair[0] {
			if after := pair[1][name]; after != before {
				t.Errorf("%s was %s, and is now %s", name, before, after)
			}
		}
	}
	for id := range current.resources() {
		if strings.HasPrefix(id, "Forward") {
			t.Errorf("%s exists, with no ForwardUrl", id)
		}
	}
	add("awaiting", thunderbit.Completed)
	current.await("scrapehook list --state delivered --run old --json | wc -l | tr -d ' '", "6\n")
	for _, s := range []shell{current, old} {
		s.run("scrapehook results --run old", "example/delivered", "example/awaiting", "example/pending", "example/working", "example/queued", "Why tides lag")
		if now := s.run(finished); now != stored {
			t.Errorf("before the upgrade:\n%s\nafter it:\n%s", stored, now)
		}
	}
	current.run("scrapehook discard --all && scrapehook doctor")
}
