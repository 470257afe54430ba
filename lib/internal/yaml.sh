# Private: reads a site profile on a node that has no Python.
# It knows the YAML that profiles need: mappings and lists, as blocks or in brackets, quotes, and comments.

source "${BASH_SOURCE[0]%yaml.sh}../log.sh"

# _muster_yaml_read FILE [TOP_KEY_PATTERN]: fills the caller's array _pairs with dotted keys and their values in turn.
# Each item of a list is a pair of its own, with [] after the key; so is each null, with ! after it.
_muster_yaml_read() {
  local LC_ALL=C _line _number=0 _indent _rest _key _text _depth=0 _skip='' _literal=''
  local -a _indents=(-1) _keys=('')
  _pairs=()
  while IFS= read -r _line || [[ -n $_line ]]; do
    _number=$((_number + 1)) _line=${_line%$'\r'} _line=${_line#$'\xef\xbb\xbf'}
    _rest=${_line#"${_line%%[! ]*}"} _indent=$((${#_line} - ${#_rest}))
    if [[ $_line == *$'\r'* ]]; then
      muster::log::error "$1:$_number: lines end in a lone carriage return; save the file with Unix or Windows line ends"
      return 1
    fi
    [[ -n $_rest && $_rest != '#'* && $_line != ---* && $_line != ... && $_line != %* ]] || continue
    if [[ -n $_literal ]] && ((_indent > _literal)); then
      _pairs[-1]+=$_rest$'\n'
      continue
    fi
    _literal=''
    if ((_indent == 0)) && [[ $_rest != -* && -n ${2-} ]]; then
      _skip=1
      if [[ $_rest =~ ^($2): ]]; then _skip=''; fi
    fi
    [[ -z $_skip ]] || continue
    if ! _muster_yaml_line; then
      muster::log::error "$1:$_number: a sourced library reads only plain YAML: write this without anchors or tabs," \
        'and keep each value on one line or in brackets'
      return 1
    fi
  done <"$1"
}

_muster_yaml_line() {
  if [[ $_rest == '- '* ]]; then
    while ((_indent < _indents[_depth])); do _depth=$((_depth - 1)); done
    _rest=${_rest:2} _key="${_keys[_depth]%.}[]"
  else
    while ((_indent <= _indents[_depth])); do _depth=$((_depth - 1)); done
    _muster_yaml_key || return
    _key=${_keys[_depth]}$_text
  fi
  _muster_yaml_blank
  if [[ -z $_rest ]]; then
    _depth=$((_depth + 1))
    _indents[_depth]=$_indent _keys[_depth]=$_key.
  elif [[ $_rest == [\|\>]* ]]; then
    _literal=$_indent _pairs+=("$_key" '')
  else
    _muster_yaml_value "$_key" '' && _muster_yaml_blank && [[ -z $_rest ]]
  fi
}

# _muster_yaml_value KEY IN_BRACKETS: takes a value off _rest.
_muster_yaml_value() {
  local _close=']'
  if [[ $_rest != [\[\{]* ]]; then
    [[ $_rest != [\&\*]* ]] || return
    case $_rest in
      [\'\"]*) _muster_yaml_quoted || return ;;
      *)
        _text=${_rest%%[[:blank:]]'#'*}
        if [[ -n $2 ]]; then _text=${_text%%[\],\}]*}; fi
        _rest=${_rest:${#_text}} _text=${_text%"${_text##*[![:blank:]]}"}
        if [[ $_text =~ ^(null|Null|NULL|~)$ ]]; then set -- "$1!"; fi
        ;;
    esac
    _pairs+=("$1" "$_text")
    return
  fi
  if [[ $_rest == '{'* ]]; then _close='}'; fi
  _rest=${_rest:1}
  while _muster_yaml_more; do
    if [[ $_rest == "$_close"* ]]; then
      _rest=${_rest:1}
      return 0
    elif [[ $_rest == ,* ]]; then
      _rest=${_rest:1}
    elif [[ $_rest == [\]\}]* ]]; then
      return 1
    elif [[ $_close == ']' ]]; then
      _muster_yaml_value "$1[]" 1 || return
    else
      _muster_yaml_key && _muster_yaml_more && _muster_yaml_value "$1.$_text" 1 || return
    fi
  done
  return 1
}

# Takes `key:` off _rest, into _text.
_muster_yaml_key() {
  if [[ $_rest == [\'\"]* ]]; then
    _muster_yaml_quoted || return
  else
    _text=${_rest%%:[[:blank:]]*} _text=${_text%:}
    _rest=${_rest:${#_text}} _text=${_text%"${_text##*[! ]}"}
  fi
  _rest=${_rest#"${_rest%%[! ]*}"}
  [[ $_rest == :* && $_text != $'\t'* && $_text != '<<' ]] || return
  _rest=${_rest:1}
}

_muster_yaml_quoted() {
  local _single="^'(([^']|'')*)'" _double='^"(([^"\\]|\\.)*)"'
  if [[ $_rest =~ $_single ]]; then
    _text=${BASH_REMATCH[1]//\'\'/\'}
  elif [[ $_rest =~ $_double ]]; then
    printf -v _text %b "${BASH_REMATCH[1]//\\\"/\"}"
  else
    return 1
  fi
  _rest=${_rest:${#BASH_REMATCH[0]}}
}

# Takes blanks and a comment off _rest.
_muster_yaml_blank() {
  _rest=${_rest#"${_rest%%[![:blank:]]*}"}
  if [[ $_rest == '#'* ]]; then _rest=''; fi
}

# Reads on until _rest has something: brackets may span lines.
_muster_yaml_more() {
  while _muster_yaml_blank && [[ -z $_rest ]]; do
    IFS= read -r _rest || [[ -n $_rest ]] || return
    _number=$((_number + 1)) _rest=${_rest%$'\r'}
  done
}
