@"%~dp0python.exe" -I -m petgui %*
