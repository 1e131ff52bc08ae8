package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An ENUM is looked up by its label, as text in its collation. The feeds and scans
// read its number, which is what the log has and what its index is in order of.

var quotedLabel = regexp.MustCompile(`'(?:[^']|'')*'`)

// parseLabels returns the labels in an ENUM's type, each at its number. Number 0 is
// the empty text that a lenient server stores for a wrong label.
func parseLabels(fullType string) []string {
	unescape := strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r", `\Z`, "\x1a")
	labels := []string{""}
	for _, label := range quotedLabel.FindAllString(fullType, -1) {
		labels = append(labels, unescape.Replace(label[1:len(label)-1]))
	}
	return labels
}

// labelsAreLegible is false if the catalog may have put "?" for a character past U+FFFF.
func (c column) labelsAreLegible() bool {
	narrow := c.octets < 4*c.length
	return c.charset != "" && c.charset != "binary" && (narrow || !strings.Contains(c.fullType, "?"))
}

// bindLabel is [column.bind]. The server takes a number that is no label for a label's number.
func (c column) bindLabel(key string) (any, bool) {
	numeric := key != "" && strings.Trim(key, digits+"+- \t\n\v\f\r") == ""
	return key, !numeric || slices.Contains(c.labels, strings.TrimRight(key, " "))
}

// identifyLabels returns the identity of each label.
func (k *textKey) identifyLabels(ctx context.Context, db sqldb.Querier, labels []string) ([][]byte, error) {
	identities := make([][]byte, len(labels))
	for i, label := range labels {
		var err error
		if identities[i], err = k.identify(nil, label); err == nil || !k.collation.judges {
			continue
		}
		asked, err := k.collation.ask(ctx, db, []string{textLiteral("utf8mb4", label)})
		if err != nil {
			return nil, err
		}
		identities[i] = k.trim(asked[0], 0)
	}
	return identities, nil
}
