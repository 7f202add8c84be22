# zsh offers.zsh FOLDER LINE: prints what Tab offers after LINE, with the completion functions of FOLDER.
zmodload zsh/zpty
export ZDOTDIR=$(mktemp -d) folder=$1
cat >$ZDOTDIR/.zshrc <<'SETUP'
fpath=($folder $fpath)
autoload compinit
compinit -Du
compadd() {
    local -a matches
    if [[ $* != *-[ODA]\ * ]]; then
        builtin compadd -O matches "$@"
        print -l -- $matches >>$ZDOTDIR/offers
    fi
    builtin compadd "$@"
}
finish() { zle complete-word; BUFFER=exit; zle accept-line }
zle -N finish
bindkey '^I' finish
zle-line-init() { print ready }
zle -N zle-line-init
SETUP
zpty shell TERM=vt100 timeout --foreground 60 zsh -di
zpty -r shell _ '*ready*'
zpty -wn shell "$2"$'\t'
zpty -r shell >/dev/null
grep . $ZDOTDIR/offers
rm -r $ZDOTDIR
