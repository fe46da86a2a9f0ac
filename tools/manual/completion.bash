# Completion of shoal for bash. The command itself knows the words.
_shoal() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null | cut -f 1)
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}
complete -o default -F _shoal shoal
