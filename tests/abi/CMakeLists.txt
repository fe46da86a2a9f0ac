shoal_pytest(abi)
