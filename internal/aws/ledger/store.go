package ledger

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// formatVersion must go up with any new attribute: Update rewrites whole items,
// so an older program would drop what it does not know.
const formatVersion = 1

// shards spreads each lane over that many index partitions. Raising it needs no
// migration, as long as readers get the new number first.
const shards = 4

type attributes = map[string]types.AttributeValue

// An item is a record with its keys. Times are epoch milliseconds.
type item struct {
	Record
	PK      string `dynamodbav:"pk"`
	SK      string `dynamodbav:"sk"`
	Version int    `dynamodbav:"v"`
	// Lane and At are the keys of the state index.
	Lane string    `dynamodbav:"lane"`
	At   time.Time `dynamodbav:"at"`
}

func (k Key) partition() string { return k.Provider + "#" + k.JobID }

func (k Key) attributes() attributes {
	return attributes{"pk": text(k.partition()), "sk": text(k.Delivery)}
}

// lane names a partition of the state index. The open states share theirs, so
// that the sweeper sees one line of work. Providers do not, so that one's
// backlog cannot hide the other's.
func lane(state State, provider string, shard uint32) string {
	if state.Open() {
		state = "open"
	}
	return string(state) + "#" + provider + "#" + strconv.Itoa(int(shard))
}

var (
	encoder = attributevalue.NewEncoder(func(o *attributevalue.EncoderOptions) {
		o.OmitEmptyTime = true
		o.EncodeTime = func(t time.Time) (types.AttributeValue, error) { return millis(t), nil }
	})
	decoder = attributevalue.NewDecoder(func(o *attributevalue.DecoderOptions) {
		o.DecodeTime.N = func(n string) (time.Time, error) {
			ms, err := strconv.ParseInt(n, 10, 64)
			return time.UnixMilli(ms).UTC(), err
		}
	})
)

func encode(r Record) (attributes, error) {
	it := item{Record: r, PK: r.partition(), SK: r.Delivery, Version: formatVersion, At: r.ReceivedAt}
	it.Lane = lane(r.State, r.Provider, crc32.ChecksumIEEE([]byte(r.JobID))%shards)
	if r.State.Open() {
		it.At = r.DueAt
	}
	av, err := encoder.Encode(it)
	if err != nil {
		return nil, fmt.Errorf("encode record: %w", err)
	}
	return av.(*types.AttributeValueMemberM).Value, nil
}

func decode(attrs attributes) (Record, error) {
	var it item
	if err := decoder.Decode(&types.AttributeValueMemberM{Value: attrs}, &it); err != nil {
		return Record{}, fmt.Errorf("decode record: %w", err)
	}
	if it.Version > formatVersion {
		return Record{}, fmt.Errorf("a record has format %d, which is newer than this program: upgrade it", it.Version)
	}
	it.Provider, it.JobID, _ = strings.Cut(it.PK, "#")
	it.Delivery = it.SK
	return it.Record, nil
}

func decodeOr(key Key, attrs attributes) (Record, error) {
	if len(attrs) == 0 {
		return Absent(key), nil
	}
	return decode(attrs)
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func millis(t time.Time) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(t.UnixMilli(), 10)}
}
