package notify_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/notify"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// arrivals counts the cards that come in each second.
type arrivals map[int]int

func steadily(cards, seconds int) arrivals {
	each := arrivals{}
	for i := range cards {
		each[i*seconds/cards]++
	}
	return each
}

// pace returns "CARDS@SECOND" for each message. Every attempt fails before it is posted, so retries are part of it.
func pace(t *testing.T, cards arrivals, mayWait time.Duration) string {
	w, start := dbtest.New(t), time.Now()
	_, err := addWebhook(t, w, notify.WebhookSpec{Name: "chat", URL: "https://chat.invalid"})
	Must(t, err)
	var messages, tried []string
	describe := func(_ context.Context, topic notify.Topic) (notify.Message, error) {
		if refs := fmt.Sprint(slices.Sorted(slices.Values(topic.Refs))); !slices.Contains(tried, refs) {
			tried = append(tried, refs)
			messages = append(messages, fmt.Sprintf("%d@%.0f", len(topic.Refs), time.Since(start).Seconds()))
		}
		return notify.Message{}, errors.New("not now")
	}
	sender := notify.NewSender(notify.Config{DB: w.DB, Describe: describe, Log: slog.New(slog.DiscardHandler)})
	for second := range 200 {
		for range cards[second] {
			notice := notify.Notice{WorkspaceID: w.ID, Event: notify.EventCardOpened, Path: "/"}
			notice.CardRef, notice.SendBy = models.NewRef(), models.Now().Add(mayWait)
			w.Write(func(ctx context.Context, tx models.Querier) error { return notify.Enqueue(ctx, tx, notice) })
		}
		Must(t, sender.SendDue(t.Context()))
		sender.Wait()
		time.Sleep(time.Second)
	}
	return strings.Join(messages, " ")
}

func TestABurstBecomesAFewMessages(t *testing.T) {
	for name, test := range map[string]struct {
		cards   arrivals
		mayWait time.Duration
		want    string
	}{
		"all at once":          {arrivals{0: 40}, time.Hour, "40@0"},
		"over a few seconds":   {steadily(40, 4), time.Hour, "10@0 30@10"},
		"over a minute":        {steadily(40, 60), time.Hour, "1@0 7@10 20@40 12@100"},
		"a lone card after it": {arrivals{0: 1, 1: 5, 41: 1, 110: 1}, time.Hour, "1@0 5@10 1@41 1@110"},
		"short-lived cards":    {arrivals{0: 1, 1: 1, 3: 1, 6: 1}, 3 * time.Second, "1@0 2@4 1@9"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { Equal(t, "messages", pace(t, test.cards, test.mayWait), test.want) })
		})
	}
}
