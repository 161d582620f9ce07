package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"
	"time"
)

// The sizes of the actor scenarios, which rivals share.
const (
	// RingHops is how many messages a batch passes round a ring, among all its tokens.
	RingHops = 1_000_000
	// StreamCapacity is the size of the mailbox or channel between two cores.
	StreamCapacity = 16384
	// LargeHops and LargeCapacity are the same for large messages.
	LargeHops     = 100_000
	LargeCapacity = 1024
	// TopicDeliveries is how many a batch makes, among all the subscribers.
	TopicDeliveries = 1_000_000
	// TopicBurst is the most messages that are published before the subscribers catch up.
	TopicBurst = 1000
	// ActorDelay is that of a delayed message.
	ActorDelay = time.Millisecond
)

var actorSuite = suite{
	name: "actors",
	scenarios: []scenario{
		{name: "ring", about: "pass one message round a ring of actors", work: "ring", params: Params{Count: 1000, Pipeline: 1}},
		{name: "ring-full", about: "pass 1,000 messages round a ring of actors", work: "ring", params: Params{Count: 1000, Pipeline: 1000}},
		{name: "ring-100k", about: "one message round 100,000 actors", work: "ring", params: Params{Count: 100_000, Pipeline: 1}},
		{name: "ring-10k-full", about: "10,000 messages round 10,000 actors", work: "ring", params: Params{Count: 10_000, Pipeline: 10_000}},
		{name: "ring-256b", about: "100 messages of 256 B, by value", work: "ring-256b", params: Params{Count: 1000, Pipeline: 100}},
		{name: "ring-4kib", about: "10 messages of 4 KiB, by value", work: "ring-4kib", params: Params{Count: 1000, Pipeline: 10}},
		{name: "ring-across", about: "1,000 messages that change cores at each hop", work: "ring-across", params: Params{Count: 1000, Pipeline: 1000, Cores: 2}},
		{name: "actor-stream", about: "one actor sends to one on another core", work: "actor-stream", params: Params{Count: 1_000_000, Cores: 2}},
		{name: "actor-stream-256b", about: "the same with 256 B, by value", work: "stream-256b", params: Params{Count: 200_000, Cores: 2}},
		{name: "actor-stream-4kib", about: "the same with 4 KiB", work: "stream-4kib", params: Params{Count: 20_000, Cores: 2}},
		{name: "fan-in", about: "16 goroutines send to one actor", work: "fan-in", params: Params{Count: 1_000_000, Pipeline: 16, Cores: 2}},
		{name: "ask", about: "ask and reply on one core", work: "ask", params: Params{Count: 100_000}},
		{name: "ask-across", about: "ask and reply with two cores", work: "ask-across", params: Params{Count: 10_000, Cores: 2}},
		{name: "ask-many", about: "256 asks in flight between two cores", work: "ask", params: Params{Count: 102_400, Pipeline: 256, Cores: 2}},
		{name: "ask-promise", about: "ask with a promise of the answer", work: "ask-promise", params: Params{Count: 100_000}},
		{name: "ask-goroutine", about: "a goroutine asks and waits, with a context", work: "ask-wait", params: Params{Count: 2000, Cores: 2}},
		{name: "ask-goroutines", about: "256 goroutines ask and wait", work: "ask-wait", params: Params{Count: 102_400, Pipeline: 256, Cores: 2}},
		{name: "topic", about: "publish to 10 subscribers, per delivery", work: "topic", params: Params{Count: 10, Cores: 2}},
		{name: "topic-100k", about: "publish to 100,000", work: "topic", params: Params{Count: 100_000, Cores: 2}},
		{name: "lookup", about: "find one of 10,000 actors by its name", work: "lookup", params: Params{Count: 10_000}},
		{name: "restart", about: "panic, log the stack, restart and go on", work: "restart", params: Params{Count: 1000}},
		{name: "actor-timers", about: "each of 100,000 actors sends itself a delayed message", work: "actor-timers", params: Params{Count: 100_000}},
		{name: "actor-tcp", about: "answer a TCP request through a shared actor", work: "actor-tcp", protocol: echoProtocol,
			params: Params{Connections: 256, Size: 64}},
		{name: "actor-tcp-across", about: "the same through an actor on the other core", work: "actor-tcp", protocol: echoProtocol,
			params: Params{Connections: 256, Size: 64, Cores: 2}},
		{name: "spawn", about: "start actors, then stop them", work: "spawn", params: Params{Count: 1_000_000}},
		{name: "idle-actor", about: "memory of an idle actor that holds a counter", work: "idle-actor", params: Params{Count: 100_000}},
	},
	contenders: []Contender{
		{Work: "ring", Name: "gyre", Run: onLoop(gyreRing)},
		{Work: "ring", Name: "channels", Run: channelRing},
		{Work: "ring-256b", Name: "gyre", Run: onLoop(gyreLargeRing[Padding256B])},
		{Work: "ring-256b", Name: "channels", Run: channelLargeRing[Padding256B]},
		{Work: "ring-4kib", Name: "gyre", Run: onLoop(gyreLargeRing[Padding4KiB])},
		{Work: "ring-4kib", Name: "channels", Run: channelLargeRing[Padding4KiB]},
		{Work: "ring-across", Name: "gyre", Run: onGroup(gyreRingAcross)},
		{Work: "ring-across", Name: "channels", Run: channelRing},
		{Work: "stream-256b", Name: "gyre", Run: onGroup(gyreLargeStream[Padding256B])},
		{Work: "stream-256b", Name: "channels", Run: channelLargeStream[Padding256B]},
		{Work: "stream-4kib", Name: "gyre", Run: onGroup(gyreLargeStream[Padding4KiB])},
		{Work: "stream-4kib", Name: "channels", Run: channelLargeStream[Padding4KiB]},
		{Work: "actor-stream", Name: "gyre", Run: onGroup(gyreStream)},
		{Work: "actor-stream", Name: "channels", Run: channelFanIn},
		{Work: "fan-in", Name: "gyre", Run: onGroup(gyreFanIn)},
		{Work: "fan-in", Name: "channels", Run: channelFanIn},
		{Work: "ask", Name: "gyre", Run: onGroup(gyreAsk)},
		{Work: "ask", Name: "channels", Run: channelAsk},
		{Work: "ask-across", Name: "gyre", Run: onGroup(gyreAsk)},
		{Work: "ask-across", Name: "channels", Run: channelAsk},
		{Work: "ask-across", Name: "floor", Run: floorAsk},
		{Work: "ask-promise", Name: "gyre", Run: onGroup(gyreAskPromise)},
		{Work: "ask-promise", Name: "channels", Run: channelAskPromise},
		{Work: "ask-wait", Name: "gyre", Run: onGroup(gyreAskWait)},
		{Work: "ask-wait", Name: "channels", Run: channelAskWait},
		{Work: "topic", Name: "gyre", Run: onGroup(gyreTopic)},
		{Work: "topic", Name: "channels", Run: channelTopic},
		{Work: "lookup", Name: "gyre", Run: onLoop(gyreLookup)},
		{Work: "lookup", Name: "sync.Map", Run: syncMapLookup},
		{Work: "restart", Name: "gyre", Run: gyreRestart},
		{Work: "restart", Name: "channels", Run: channelRestart},
		{Work: "actor-timers", Name: "gyre", Run: onLoop(gyreActorTimers)},
		{Work: "actor-timers", Name: "channels", Run: channelTimers},
		{Work: "actor-tcp", Name: "gyre", onGyre: true, Run: gyreActorTCP},
		{Work: "actor-tcp", Name: "channels", Run: channelTCP},
		{Work: "spawn", Name: "gyre", Run: onLoop(gyreSpawn)},
		{Work: "spawn", Name: "channels", Run: channelSpawn},
		{Work: "idle-actor", Name: "gyre", Run: onLoop(gyreIdle)},
		{Work: "idle-actor", Name: "channels", Run: channelIdle},
	},
}

// Senders returns how many send in a scenario of many to one, and how many messages each does in a batch.
// A sender's messages are the numbers from 1 to each.
func (t *Trial) Senders() (senders, each int) {
	senders = max(t.Pipeline, 1)
	return senders, max(t.Count/senders, 1)
}

// CheckSum returns an error unless total is the sum of one batch from [Trial.Senders].
func (t *Trial) CheckSum(total int64) error {
	senders, each := t.Senders()
	if want := int64(senders) * int64(each) * int64(each+1) / 2; total != want {
		return fmt.Errorf("the messages add up to %d, want %d", total, want)
	}
	return nil
}

// CheckAnswer returns err, or an error unless the answer is one more than the question.
func CheckAnswer(question, answer int, err error) error {
	if err == nil && answer != question+1 {
		return fmt.Errorf("the answer to %d was %d", question, answer)
	}
	return err
}

// EachSender calls send with each of a batch's numbers, on a goroutine for each sender, and returns the first error.
func (t *Trial) EachSender(newSender func() (send func(n int) error)) (err error) {
	senders, each := t.Senders()
	outcomes := make(chan error, senders)
	for range senders {
		go func() {
			var err error
			for send, n := newSender(), 1; n <= each && err == nil; n++ {
				err = send(n)
			}
			outcomes <- err
		}()
	}
	for range senders {
		err = cmp.Or(err, <-outcomes)
	}
	return err
}

// Publications returns how many messages a batch publishes to Count subscribers.
func (t *Trial) Publications() int { return min(max(TopicDeliveries/t.Count, 1), TopicBurst) }

// ActorNames returns Count names.
func (t *Trial) ActorNames() []string {
	names := make([]string, t.Count)
	for i := range names {
		names[i] = "session-" + strconv.Itoa(i)
	}
	return names
}

// Footprint reports how much heap and stack stay in use for each of Count things that create makes.
func (t *Trial) Footprint(create func() error) error {
	inUse := func() float64 {
		runtime.GC()
		runtime.GC() // the second empties sync.Pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	before := inUse()
	if err := create(); err != nil {
		return err
	}
	t.Report("memory/actor", "B", (inUse()-before)/float64(t.Count))
	runtime.KeepAlive(create)
	return nil
}
