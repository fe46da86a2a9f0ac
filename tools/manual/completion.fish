# Completion of shoal for fish. The command itself knows the words.
function __shoal_words
    set -l program (string replace --regex '^~' $HOME -- (commandline --current-process --tokenize)[1])
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -g __shoal_found ($program complete $line 2>/dev/null)
    set -q __shoal_found[1]
end
complete --command shoal --condition __shoal_words --no-files --arguments '$__shoal_found'
