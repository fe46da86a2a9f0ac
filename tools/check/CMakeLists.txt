set(shared ${PROJECT_SOURCE_DIR}/tools/bench/program)
set(program_files
    program/check.h program/collectives.c program/data.c program/files.c program/main.c program/memory.c
    program/messages.c program/thin.h program/windows.c
    ${shared}/gpu.c ${shared}/gpu.h ${shared}/support.c ${shared}/support.h)
shoal_portable_tool(check PROGRAM ${program_files} PYTHON shoal_check.py)
target_include_directories(shoal-check-program PRIVATE ${shared})
