package main

import (
	"os"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// intoKafka writes bare JSON, or Avro. verify checks the first run, as it takes longer than all the runs together.
func (a *arena) intoKafka(format string) contender {
	url := func(string) (_ string, err error) {
		if a.broker == nil {
			if err = os.Setenv("TAILRACE_KAFKA", "apache"); err == nil {
				a.broker, err = testenv.LaunchKafka(testenv.KafkaOptions{})
			}
			if err == nil {
				a.registry, err = testenv.LaunchRegistry()
			}
			if err != nil {
				return "", err
			}
		}
		if a.arguments = []string{"--set", "sink.schemas.enable=false"}; format == "avro" {
			a.arguments = []string{"--set", "sink.format=avro", "--set", "sink.schema.registry.url=" + a.registry.URL}
		}
		return "kafka://" + a.broker.Addr, nil
	}
	return a.given("tailrace, in "+format, a.ours(format, true, url, func(name string) (err error) {
		if name == runName(format, true, 0) {
			_, err = a.execute(a.tailrace("verify", name, "kafka://"+a.broker.Addr), nil)
		}
		return err
	}))
}
