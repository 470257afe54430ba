# Writing flat JSON objects, and reading back the ones that we wrote.

# _muster_json KEY=TEXT|KEY:=JSON...: sets _json to an object. An empty value is null.
_muster_json() {
  local _field _key _text _code _char
  _json=''
  for _field; do
    _key=${_field%%=*} _text=${_field#*=}
    if [[ -n $_text && $_key != *: ]]; then
      _text=${_text//\\/\\\\}
      _text=\"${_text//\"/\\\"}\"
      if [[ $_text == *[[:cntrl:]]* ]]; then
        for _code in {0,1}{{0..9},{a..f}}; do
          printf -v _char '%b' "\\x$_code"
          if [[ -n $_char ]]; then _text=${_text//"$_char"/\\u00$_code}; fi
        done
      fi
    fi
    _json+="${_json:+, }\"${_key%:}\": ${_text:-null}"
  done
  _json="{$_json}"
}

# _muster_json_get OBJECT KEY: sets _value to that number or text (still escaped); status 1 if it is absent or null.
_muster_json_get() {
  local _pattern="[{ ]\"$2\": (([0-9]+)|\"(([^\"\\\\]|\\\\.)*)\")"
  _value=''
  [[ $1 =~ $_pattern ]] || return
  _value=${BASH_REMATCH[2]}${BASH_REMATCH[3]}
}
