# The benchmark's job for OPA: permission, schema, a path rule and two digests for each call.
package admit

ranks := {"read": 0, "write": 1, "danger": 2, "admin": 3}

role := data.roles[data.projects[input.project].bindings[input.subject]]

decisions := [decision(call) | some call in input.calls]

default decision(_) := {"allow": false}

decision(call) := {"allow": true, "input_digest": input_digest, "action_digest": action_digest} if {
	tool := data.tools[call.tool]
	ranks[role.level] >= ranks[tool.level]
	granted(concat("", ["tool.call:", call.tool]))
	every permission in tool.permissions {
		granted(permission)
	}

	json.match_schema(call.arguments, tool.input_schema)[0]

	# Rego cannot normalise a path, so this refuses every "..".
	startswith(call.arguments.path, "/srv/app/")
	not contains(call.arguments.path, "/..")

	input_digest := crypto.sha256(json.marshal(call.arguments))
	action_digest := crypto.sha256(json.marshal({
		"project": input.project,
		"subject": input.subject,
		"tool": call.tool,
		"version": tool.version,
		"definition": tool.digest,
		"input": input_digest,
	}))
}

granted(permission) if {
	some pattern in role.permissions
	glob.match(pattern, null, permission)
}
