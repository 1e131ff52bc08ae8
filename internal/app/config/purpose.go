package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// tableSettings mean nothing without tables.
func tableSettings() []string {
	return []string{"db", "table", "list", "tables", "columns", "feed", "fresh", "fleet", "max-connections", "barrier-rate"}
}

// RequireService returns an error unless c gives "doorlist serve" something to
// serve. A server with no tables says 0 to BF.EXISTS on any name, so one that
// may have been meant to guard some must not start.
func (c Config) RequireService() error {
	err := c.RequireTables()
	switch {
	case c.HTTP == Off && c.RESP == Off:
		return errors.New("both listeners are off: give --http or --resp an address")
	case c.Data != "" && c.RESP == Off:
		return errors.New("the filters in --data are served over the Redis protocol, which is off: give --resp an address")
	case c.Fleet && c.Redis == "":
		return errors.New("the processes of a fleet talk through Redis: add --redis redis://host, or leave out --fleet")
	case err == nil || c.Data == "" || c.DB != "" || len(c.Tables) > 0:
		return err
	case c.Redis != "":
		return errors.New("--redis caches the rows of tables, and none is given: add --db and --table, or leave it out")
	case c.tableHint != "":
		return fmt.Errorf("%w; to serve only the filters in --data, remove %s", err, c.tableHint)
	}
	return nil
}

// hintInFile returns the [Config.tableHint] of a file that has been decoded.
func hintInFile(path string, text []byte) string {
	var fields map[string]yaml.Node
	if yaml.Unmarshal(text, &fields) != nil || len(fields) == 0 {
		return "--config " + path + ", which is empty"
	}
	for _, name := range tableSettings() {
		name = strings.ReplaceAll(name, "-", "_")
		if _, set := fields[name]; set {
			return fmt.Sprintf("%q from %s", name, path)
		}
	}
	return ""
}

// hintInFlags returns the [Config.tableHint] of flags and their variables. One
// that is empty is most likely a script's variable that was never filled.
func hintInFlags(given *pflag.FlagSet) string {
	for _, name := range tableSettings() {
		if _, origin := arguments(given.Lookup(name)); origin != "" {
			return origin
		}
	}
	for _, name := range []string{"config", "db", "table", "list"} {
		if value, set := os.LookupEnv(variableOf(name)); set && value == "" {
			return "the empty " + variableOf(name)
		}
	}
	return ""
}
