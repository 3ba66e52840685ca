// A plugin with one tool. glue.go connects it to dsh.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
)

func start(cx context, configJSON []byte) error {
	var config struct{ Greeting string }
	if err := json.Unmarshal(configJSON, &config); err != nil {
		return err
	}
	parameters := `{"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}`
	return registerTool(cx, "hello", "Greets someone.", parameters, func(argumentsJSON []byte) (string, error) {
		var arguments struct{ Name string }
		if err := json.Unmarshal(argumentsJSON, &arguments); err != nil {
			return "", err
		}
		if arguments.Name == "" {
			return "", errors.New("there is nobody to greet")
		}
		return fmt.Sprintf("%s, %s!", config.Greeting, arguments.Name), nil
	})
}

func main() {}
