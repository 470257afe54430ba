# Private: the dotenv parser behind muster::env::load. Any text in such a file may be a secret, so messages quote none.

source "${BASH_SOURCE[0]%dotenv.sh}../log.sh"

# _muster_dotenv_parse FILE: appends NAME=VALUE words to the caller's array _pairs. Returns 1 at the first bad line.
_muster_dotenv_parse() {
  local LC_ALL=C _lines _next=0 _start _line _name _value _problem='' _file=$1
  local _assignment='^[[:blank:]]*(export[[:blank:]]+)?([A-Za-z_][A-Za-z0-9_]*)[[:blank:]]*=(.*)$'
  mapfile -t _lines <"$1" || return
  if ((${#_lines[@]} == 1)); then mapfile -t -d $'\r' _lines < <(printf %s "${_lines[0]}"); fi # lines that end in CR alone
  _lines=("${_lines[@]%$'\r'}")
  _lines[0]=${_lines[0]-}
  _lines[0]=${_lines[0]#$'\xef\xbb\xbf'}

  while ((_next < ${#_lines[@]})); do
    _line=${_lines[_next++]} _start=$_next
    if [[ $_line =~ ^[[:blank:]]*(#|$) ]]; then
      continue
    elif [[ $_line =~ $_assignment ]]; then
      _name=${BASH_REMATCH[2]} _value=${BASH_REMATCH[3]}
      _muster_dotenv_value
      [[ $_problem ]] || _muster_dotenv_vet
    else
      _problem='expected NAME=VALUE, with a name of letters, digits and _; start a comment with #'
    fi
    if [[ $_problem ]]; then
      muster::log::error "$1:$_start: $_problem"
      return 1
    fi
    _pairs+=("$_name=$_value")
  done
}

# _muster_dotenv_value: turns _value from the text after "=" into what it means, taking further _lines while a quote
# is open, or sets _problem.
_muster_dotenv_value() {
  local _quote _closed _rest
  if [[ ! $_value =~ ^[[:blank:]]*([\"\'])(.*)$ ]]; then
    _value=${_value%%[[:blank:]]#*}
    [[ $_value =~ ^[[:blank:]]*(.*[^[:blank:]])? ]]
    _value=${BASH_REMATCH[1]}
    return 0
  fi

  _quote=${BASH_REMATCH[1]} _rest=${BASH_REMATCH[2]}
  if [[ $_quote == '"' ]]; then _closed='^(([^"\]|\\.)*)"(.*)$'; else _closed="^(([^'])*)'(.*)\$"; fi
  until [[ $_line == *"$_quote"* && $_rest =~ $_closed ]]; do
    if ((_next == ${#_lines[@]})); then
      _problem="the value's quote is never closed: add the closing $_quote"
      return 0
    fi
    _line=${_lines[_next++]}
    _rest+=$'\n'$_line
  done
  _value=${BASH_REMATCH[1]} _rest=${BASH_REMATCH[3]}
  if [[ ! $_rest =~ ^[[:blank:]]*(#|$) ]]; then
    _problem='text follows the closing quote: put the whole value in one pair of quotes'
  elif [[ $_quote == '"' ]]; then
    _muster_dotenv_unescape
  fi
}

# _muster_dotenv_unescape: decodes \n, \r, \t, \", \$ and \\ in _value. Any other backslash stays.
_muster_dotenv_unescape() {
  local _rest=$_value _escape='^([^\]*)\\(.)(.*)$' _char
  _value=''
  while [[ $_rest =~ $_escape ]]; do
    _char=${BASH_REMATCH[2]} _rest=${BASH_REMATCH[3]}
    case $_char in
      [nrt]) printf -v _char %b "\\$_char" ;;
      [\"\$\\]) ;;
      *) _char=\\$_char ;;
    esac
    _value+=${BASH_REMATCH[1]}$_char
  done
  _value+=$_rest
}

# _muster_dotenv_vet: sets _problem if assigning _value to _name would harm this shell.
_muster_dotenv_vet() {
  if ! _muster_dotenv_settable "$_name"; then
    _problem="$_name is the shell's own or read-only: rename or remove it"
  elif [[ $_value =~ \$\{?$_name([^A-Za-z0-9_]|$) ]]; then
    _problem="values are not expanded, so this would lose the present $_name: extend $_name in a shell command"
  elif [[ $_line =~ ^[^=\'\"]*=[[:blank:]]*(~/|[^\'\"#]*\$\{) ]]; then
    muster::log::warn "$_file:$_start: $_name is taken as written, since ~ and \${...} are not expanded here"
  fi
}

# _muster_dotenv_settable NAME: whether NAME is a plain variable, to which a value is only text.
_muster_dotenv_settable() {
  case $1 in
    _ | _[[:lower:]]* | _MUSTER_*) return 1 ;; # our locals and private settings
    BASH* | IFS | PS4 | PROMPT_COMMAND | POSIXLY_CORRECT | GLOBIGNORE | EXECIGNORE | FUNCNEST | TMOUT) return 1 ;;
    RANDOM | SRANDOM | SECONDS | LINENO | HISTCMD | EPOCHSECONDS | EPOCHREALTIME | FUNCNAME | GROUPS | PWD) return 1 ;;
  esac
  # An assignment to an integer variable is evaluated, and can run commands.
  if [[ -v $1 ]]; then
    [[ ! -R $1 && ${!1@a} != *[raAi]* ]]
  elif declare -p "$1" &>/dev/null; then
    # Declared with no value, where @a shows nothing.
    [[ ! $(declare -p "$1") =~ ^declare\ -[[:alpha:]]*[raAin] ]]
  fi
}
