package main

import (
	"net/url"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// roundTrip is what each connection of a distant job takes, as between two regions.
const roundTrip = 20 * time.Millisecond

// distant has each work done twice through relays, since those cost time of their own: with no delay, and with.
func (a *arena) distant() (contests []contest) {
	for _, follows := range []bool{true, false} {
		for _, sink := range []string{"clickhouse", "mysql", "postgres"} {
			c := contest{name: "distant-" + map[bool]string{true: "catch-up", false: "snapshot"}[follows] + "/" + sink}
			into := func(who string) contender {
				return map[string]contender{"clickhouse": a.ours(who, follows, a.clickHouseURL, a.checkClickHouse),
					"mysql": a.intoMySQL(who, follows), "postgres": a.intoPostgres(who, follows)}[sink]
			}
			c.contenders = []contender{a.throughRelays("tailrace, near", into("near"), 0), a.throughRelays("tailrace, far", into("far"), roundTrip/2)}
			contests = append(contests, c)
		}
	}
	return contests
}

// throughRelays also prepares through them, as a job knows its sink by its address.
func (a *arena) throughRelays(name string, c contender, delay time.Duration) contender {
	relays := map[string]string{}
	route := func(to string) string {
		parsed, _ := url.Parse(to) // the arena has made it
		if relays[parsed.Host] == "" {
			relays[parsed.Host] = testenv.StartDelay(a.ctx, parsed.Host, delay)
		}
		parsed.Host = relays[parsed.Host]
		return parsed.String()
	}
	return a.around(name, c, func() { a.route = route }, func() { a.route = nil })
}
