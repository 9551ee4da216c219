# Sourced by invoke and test-sam. It builds the functions,
# starts a local stack that containers can reach, and stops it on exit.
# shellcheck shell=bash

for tool in sam docker; do
  command -v "$tool" >/dev/null || { echo "This needs $tool: see docs/local.md." >&2; exit 1; }
done
engine=$(docker info --format '{{.OperatingSystem}}') || { echo "Start Docker first." >&2; exit 1; }

# SAM hands its credentials to the function, so it gets none that AWS would take.
unset "${!AWS_@}"
export AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local AWS_DEFAULT_REGION=us-east-1 AWS_ENDPOINT_URL=http://127.0.0.1:9 \
  AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null AWS_EC2_METADATA_DISABLED=true SAM_CLI_TELEMETRY=0

scratch=$(mktemp -d)
started=()
stop() {
  for pid in ${started[@]+"${started[@]}"}; do kill "$pid" 2>/dev/null && wait "$pid" || true; done
  rm -rf "$scratch"
}
trap stop EXIT

# await FILE PATTERN returns once the last process started has written that.
await() {
  until grep -qs "$2" "$1"; do
    kill -0 "$!" 2>/dev/null || { cat "$1" >&2; exit 1; }
    sleep 0.2
  done
}

architecture=$(go env GOHOSTARCH)
sam_flags=(--parameter-overrides "Architecture=${architecture/amd64/x86_64}" --env-vars "$scratch/env.json")
echo "Building the functions." >&2
sam build >"$scratch/build" 2>&1 || { cat "$scratch/build" >&2; exit 1; }

# Docker Desktop forwards host.docker.internal to loopback. Plain Linux needs the bridge's address.
address=127.0.0.1
if [[ $(uname) == Linux && $engine != *"Docker Desktop"* ]]; then
  read -r subnet gateway < <(docker network inspect bridge --format '{{with index .IPAM.Config 0}}{{.Subnet}} {{.Gateway}}{{end}}')
  address=${gateway:-${subnet%.*}.1} # an engine's first run reports no gateway
  sam_flags+=(--add-host host.docker.internal:host-gateway)
fi

# The bridge is open to every container, so the stack gets no real key.
THUNDERBIT_API_KEY='' .build/scrapehook dev --forward-to discard --listen 127.0.0.1:0 --aws-listen "$address:0" --sam-env "$scratch/env.json" >"$scratch/events" 2>"$scratch/dev" &
started+=($!)
await "$scratch/dev" '^Try'
local_flag=$(grep -o -- '--local=.*' "$scratch/dev")

scrapehook() { .build/scrapehook "$@" "$local_flag"; }

# invoke FILE runs the function that an event is for.
invoke() {
  local function
  case $(<"$1") in
    */webhooks/thunderbit*) function=ThunderbitFunction ;;
    */webhooks/extentapi*) function=ExtentApiFunction ;;
    *detail-type*aws:sqs*) function=ForwarderFunction ;;
    *wake*aws:sqs*) function=FetcherFunction ;;
    *aws:sqs*) function=WorkerFunction ;;
    *aws.events*) function=SweeperFunction ;;
    *'"name"'*) function=RunFunction ;;
    *) echo "$1 is not an event for any of the functions." >&2; return 1 ;;
  esac
  sam local invoke "$function" --event "$1" "${sam_flags[@]}"
}
