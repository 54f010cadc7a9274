@echo off
rem Sets awiki up for this user on Windows. `install.cmd --help` lists the options.
rem This file only finds a Python; the work is in scripts\awiki\cli\installer.py.
setlocal
set "python="
if defined AWIKI_PYTHON (
    call :try_python "%AWIKI_PYTHON%"
) else (
    call :try_python py
    call :try_python python
    call :try_python python3
)
if not defined python (
    echo awiki: this needs Python 3.14 or later; install it, or name one in AWIKI_PYTHON 1>&2
    exit /b 1
)
"%python%" -I -B -c "import sys; sys.path.insert(0, sys.argv[1]); from awiki.cli.installer import main; sys.exit(main(sys.argv[2:]))" "%~dp0scripts" %*
exit /b %errorlevel%

:try_python
if defined python exit /b
call "%~1" -c "import sys; sys.exit(sys.version_info < (3, 14))" <nul >nul 2>nul
if "%errorlevel%"=="0" set "python=%~1"
exit /b
