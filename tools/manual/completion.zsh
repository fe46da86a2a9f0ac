#compdef shoal
# Completion of shoal for zsh. The command itself knows the words.
local -a found=(${(f)"$(${~${(Q)words[1]}} complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"}) suffix
found=(${${${found//:/\\:}/$'\t'/:}%:})
[[ $found[1] != *=:* ]] || suffix=(-S '')
_describe word found "${suffix[@]}" || _files
