"""What the actor's part `where` prints."""


def placed(*hosts):
    """The lines of a job whose ranks run on these hosts."""
    return sorted(
        f"{rank}/{len(hosts)} on {host} with {hosts.count(host)} from {hosts.index(host)}"
        for rank, host in enumerate(hosts)
    )
