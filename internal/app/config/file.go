package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is far above any real configuration: a thousand tables take 200 KB.
const maxFileSize = 1 << 20

// readFile sets the fields of c that the YAML file names.
func (c *Config) readFile(path string) error {
	if path == "" {
		return errors.New("--config is empty: give the path of a YAML file, or leave it out")
	}
	text, err := readText(path)
	if err == nil {
		err = c.decode(text)
	}
	if err != nil {
		return fmt.Errorf("read the configuration %s: %w", path, err)
	}
	c.tableHint = hintInFile(path, text)
	return nil
}

func (c *Config) decode(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(c)
	for err == nil {
		var more map[string]yaml.Node
		if err = decoder.Decode(&more); len(more) > 0 {
			return errors.New(`it holds a second document: remove the "---" between them`)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ") + `; indent with plain spaces, never tabs, and quote a value that begins with * or @`
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = inUsersTerms(mismatch.Errors[0])
	}
	return fmt.Errorf("%s (see docs/configuration.md)", message)
}

// inUsersTerms rewrites the library's messages that name Go types. It drops the
// start of the value that they quote, which may be that of a password.
func inUsersTerms(message string) string {
	for _, rule := range [][2]string{
		{`field (.*) not found in type .*`, `unknown field "$1"`},
		{`(?s)cannot unmarshal .* into \[\].*`, "a list is needed here: [a, b], or an item a line after a dash"},
		{`(?s)cannot unmarshal .* into config\..*`, `fields are needed here, as in "name: products", with a space after each colon`},
		{`(?s)cannot unmarshal .* into bool`, "true or false is needed here"},
		{`(?s)cannot unmarshal .* into string`, "a single value is needed here"},
		{`(?s)cannot unmarshal .* into (int|float64)`, "a number is needed here"},
	} {
		message = regexp.MustCompile(rule[0]).ReplaceAllString(message, rule[1])
	}
	return message
}

// readText reads a small file as UTF-8, or as its byte-order mark says.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, errors.New("the file is over 1 MiB: is it the right one?")
	}
	return text, err
}
