package resp

import "strings"

// A command's run gets all its words, of which there are as many as arity asks.
// It appends exactly one reply, or leaves one gap.
type command struct {
	name  string // in upper case; that of a subcommand is GROUP|NAME
	arity int    // the number of words, or minus the least number
	flags flags
	run   func(c *conn, args []string)
}

type flags uint8

const (
	writes     flags = 1 << iota // may change filters
	beforeAuth                   // needs no token
	unqueued                     // runs at once inside MULTI
	oneKey                       // its first argument is a key
	allKeys                      // every argument is
	anyKeys                      // it reads keys that it does not name
	group                        // its first argument names a subcommand
)

func allCommands() []*command {
	return []*command{
		{"GET", 2, oneKey, (*conn).get},
		{"MGET", -2, allKeys, (*conn).mget},
		{"EXISTS", -2, allKeys, (*conn).exists},

		{"BF.EXISTS", 3, oneKey, (*conn).bfExists},
		{"BF.MEXISTS", -3, oneKey, (*conn).bfMExists},
		{"BF.INFO", -2, oneKey, (*conn).bfInfo},
		{"BF.CARD", 2, oneKey, (*conn).bfCard},
		{"BF.RESERVE", -4, oneKey | writes, (*conn).bfReserve},
		{"BF.ADD", 3, oneKey | writes, (*conn).bfAdd},
		{"BF.MADD", -3, oneKey | writes, (*conn).bfMAdd},
		{"BF.INSERT", -4, oneKey | writes, (*conn).bfInsert},
		{"BF.SCANDUMP", 3, oneKey, (*conn).bfScanDump},
		{"BF.LOADCHUNK", 4, oneKey | writes, (*conn).bfLoadChunk},
		{"BF.DEBUG", 2, oneKey, (*conn).bfDebug},
		{"MEMORY", -2, group, nil},
		{"MEMORY|USAGE", -3, anyKeys, (*conn).memoryUsage},

		{"TYPE", 2, oneKey, (*conn).typeOf},
		{"KEYS", 2, anyKeys, (*conn).listKeys},
		{"SCAN", -2, anyKeys, (*conn).scan},
		{"DBSIZE", 1, anyKeys, (*conn).dbSize},
		{"DEL", -2, allKeys | writes, (*conn).del},
		{"UNLINK", -2, allKeys | writes, (*conn).del},
		{"RENAME", 3, allKeys | writes, (*conn).rename},
		{"RENAMENX", 3, allKeys | writes, (*conn).renameNX},
		{"FLUSHDB", -1, writes, (*conn).flush},
		{"FLUSHALL", -1, writes, (*conn).flush},

		{"EXPIRE", -3, oneKey | writes, clock{unit: 1000, relative: true}.expire},
		{"PEXPIRE", -3, oneKey | writes, clock{unit: 1, relative: true}.expire},
		{"EXPIREAT", -3, oneKey | writes, clock{unit: 1000}.expire},
		{"PEXPIREAT", -3, oneKey | writes, clock{unit: 1}.expire},
		{"TTL", 2, oneKey, clock{unit: 1000, relative: true}.expiry},
		{"PTTL", 2, oneKey, clock{unit: 1, relative: true}.expiry},
		{"EXPIRETIME", 2, oneKey, clock{unit: 1000}.expiry},
		{"PEXPIRETIME", 2, oneKey, clock{unit: 1}.expiry},
		{"PERSIST", 2, oneKey | writes, (*conn).persist},

		{"MULTI", 1, unqueued, (*conn).multi},
		{"EXEC", 1, unqueued, (*conn).exec},
		{"DISCARD", 1, unqueued, (*conn).discard},

		{"HELLO", -1, beforeAuth, (*conn).hello},
		{"AUTH", -2, beforeAuth, (*conn).auth},
		{"QUIT", -1, beforeAuth | unqueued, (*conn).goodbye},
		{"RESET", 1, beforeAuth | unqueued, (*conn).reset},
		{"PING", -1, 0, (*conn).ping},
		{"ECHO", 2, 0, (*conn).ping},
		{"SELECT", 2, 0, (*conn).selectDB},

		{"CLIENT", -2, group, nil},
		{"CLIENT|ID", 2, 0, (*conn).clientID},
		{"CLIENT|INFO", 2, 0, (*conn).clientInfo},
		{"CLIENT|GETNAME", 2, 0, (*conn).clientGetName},
		{"CLIENT|SETNAME", 3, 0, (*conn).clientSetName},
		{"CLIENT|SETINFO", 4, 0, (*conn).clientSetInfo},
		{"CLIENT|NO-EVICT", 3, 0, (*conn).clientSwitch},
		{"CLIENT|NO-TOUCH", 3, 0, (*conn).clientSwitch},
		{"CLIENT|TRACKING", -3, 0, (*conn).clientTracking},

		{"INFO", -1, 0, (*conn).info},
		{"COMMAND", -1, group, (*conn).commandInfo},
		{"COMMAND|INFO", -2, 0, (*conn).commandInfo},
		{"COMMAND|COUNT", 2, 0, (*conn).commandCount},
		{"COMMAND|LIST", 2, 0, (*conn).commandList},
		{"COMMAND|DOCS", -2, 0, (*conn).commandDocs},
		{"MODULE", -2, group, nil},
		{"MODULE|LIST", 2, 0, (*conn).moduleList},
		{"CONFIG", -2, group, nil},
		{"CONFIG|GET", -3, 0, (*conn).configGet},
		{"CLUSTER", -2, 0, (*conn).cluster},
		{"READONLY", 1, 0, (*conn).cluster},
	}
}

// A commandTable finds commands by name, in any case.
type commandTable struct{ byName, subcommands map[string]*command }

func newCommandTable() commandTable {
	t := commandTable{make(map[string]*command), make(map[string]*command)}
	for _, cmd := range allCommands() {
		if strings.Contains(cmd.name, "|") {
			t.subcommands[cmd.name] = cmd
		} else { // clients spell them in one case or the other
			t.byName[cmd.name], t.byName[strings.ToLower(cmd.name)] = cmd, cmd
		}
	}
	return t
}

func (t commandTable) find(name string) *command {
	if cmd := t.byName[name]; cmd != nil {
		return cmd
	}
	return t.byName[upper(name)]
}

func (t commandTable) findIn(group *command, name string) *command {
	return t.subcommands[group.name+"|"+upper(name)]
}
