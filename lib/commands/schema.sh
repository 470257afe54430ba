# Print the JSON Schema of a job file, for editors
#
# Usage: muster schema
#
# Save it with `muster schema >job.schema.json`, and start each job file with this line:
#
#   # yaml-language-server: $schema=job.schema.json

_muster_command_schema() {
  _muster_python_print schema "$@"
}
